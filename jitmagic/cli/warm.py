"""jitmagic warm NOTEBOOK..."""

import textwrap
import threading
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed, wait

from .. import support
from ..builder import background, process
from ..builder.build import Build
from ..builder.cache import Cache
from ..cython import shared
from ..errors import JitError
from ..product import LIBRARY
from ..reporting import Silent
from .notebooks import NotebookCell, read_cells
from .replay import Replay


def warm(paths: Sequence[str]) -> None:
    notebooks = [read_cells(path) for path in paths]
    cells = [cell for listed in notebooks for cell in listed]
    cancelled = threading.Event()
    with ThreadPoolExecutor(process.job_count()) as pool:
        try:
            jobs: dict[Future[str], NotebookCell] = {}
            for listed in notebooks:
                replay, previous = Replay(), None
                for cell in listed:
                    if cell.needs_earlier_cells:
                        job = previous = pool.submit(_warm, cell, replay, previous, cancelled)
                    else:
                        job = pool.submit(_warm, cell, Replay(), None, cancelled)
                    jobs[job] = cell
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


def _warm(
    cell: NotebookCell, replay: Replay, previous: Future[str] | None, cancelled: threading.Event
) -> str:
    wait([previous] if previous else [])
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
            product = replay.build(build, recipe)[1]
            if product.built.kind != "program":
                needs = support.needed(product.compiler, product.entry.read(LIBRARY))
                needs += [shared.task(product.compiler)] if product.built.shares_support else []
                for task in needs:
                    build.get(task)
            return "built" if build.made else "cached"
    except JitError as error:
        cell.error = error
        return "failed"
