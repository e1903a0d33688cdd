"""What the background process runs: one task, which it reads from its input."""

import pickle
import sys

from ..errors import JitError
from ..reporting import Silent
from . import process
from .build import Build


def main() -> None:
    process.own_groups = False
    task = pickle.load(sys.stdin.buffer)
    try:
        with Build("/", Silent()) as build:
            build.get(task)
    except JitError as error:
        print(f"{task.label}: {error}")
        sys.exit(1)  # cells build without it, and report the same fault where it matters
