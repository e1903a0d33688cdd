"""jitmagic warm NOTEBOOK..."""

import functools
import textwrap
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed

from .. import support
from ..builder import background, process
from ..builder.build import Build
from ..builder.cache import Cache
from ..cython import shared
from ..errors import JitError
from ..pipeline import build_cell
from ..product import LIBRARY
from ..reporting import Silent
from .notebooks import NotebookCell, read_cells


def warm(paths: Sequence[str]) -> None:
    cells = [cell for path in paths for cell in read_cells(path)]
    cancelled = threading.Event()
    with ThreadPoolExecutor(process.job_count()) as pool:
        try:
            jobs = {pool.submit(functools.partial(_warm, cell, cancelled)): cell for cell in cells}
            for count, job in enumerate(as_completed(jobs), 1):
                print(f"[{count}/{len(cells)}] {jobs[job].place}: {job.result()}", flush=True)
        except BaseException:
            cancelled.set()
            pool.shutdown(cancel_futures=True)
            raise
    if background.is_busy():
        print("Precompiling headers, so that edits are quick too", flush=True)
        background.wait()
    failures = [cell for cell in cells if cell.error]
    skipped = sum(bool(cell.skipped) for cell in cells)
    print(
        f"{len(cells) - len(failures) - skipped} ready, {skipped} skipped, {len(failures)} failed"
    )
    if failures:
        details = (
            f"{cell.place}:\n{textwrap.indent(str(cell.error), '    ')}" for cell in failures
        )
        raise JitError("\n\n".join([f"{len(failures)} of {len(cells)} cells failed", *details]))


def _warm(cell: NotebookCell, cancelled: threading.Event) -> str:
    if cell.recipe and cell.recipe.options.pgo:
        cell.skipped = "--pgo would run it"
    if cell.skipped or cell.error:
        return f"skipped, because {cell.skipped}" if cell.skipped else "failed"
    try:
        with (
            Cache().scratch() as scratch,
            cell.in_its_folder(scratch) as recipe,
            Build(recipe.folder, Silent()) as build,
        ):
            build.monitor.cancelled = cancelled
            product = build_cell(build, recipe)
            if product.built.kind != "program":
                needs = support.needed(product.compiler, product.entry.read(LIBRARY))
                needs += [shared.task(product.compiler)] if product.built.shares_support else []
                for task in needs:
                    build.get(task)
            return "built" if build.made else "cached"
    except JitError as error:
        cell.error = error
        return "failed"
