"""Runs everything. The tools take turns, so that all of them meet the machine in the same mood."""

import functools
import tempfile
from typing import Any

from . import (
    data,
    edits,
    features,
    measure,
    processes,
    report,
    safety,
    together,
    tuning,
    typing_ahead,
)


def measure_all(home: str) -> dict[str, Any]:
    step = functools.partial(processes.once, home)
    builds, cython = edits.all_edits(home, list(report.TOOLS))
    return {
        "edits": builds,
        "cython": cython,
        "restart": edits.restarts(home),
        "first": edits.first_cells(),
        "fast math": step(tuning.fast_math),
        "profile": step(tuning.cost_of_profiling),
        "header": step(features.large_header),
        "calls": step(measure.calls),
        "by hand": step(measure.against_by_hand),
        "checks": step(safety.cost_of_checks),
        "growth": step(safety.growth_by_call),
        "inlining": step(together.inlining),
        "thirty": step(together.last_of_thirty),
        "passing": step(together.passing),
        "stopping": step(together.cost_of_stopping_cython),
        "vectorize": step(data.against_vectorize),
        "view": step(data.view_over_array),
        "data": step(data.paths),
        "ahead": step(typing_ahead.after_a_pause),
        "completion": step(typing_ahead.completion),
        "openmp": step(measure.openmp_speedup),
        "memory": step(measure.memory),
        "tasks": step(features.small_tasks),
        "libraries": processes.once("", features.library_edits),
        "features": step(features.in_a_kernel)
        | step(features.from_the_shell)
        | step(features.from_python),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        print(report.write(measure_all(folder)))
