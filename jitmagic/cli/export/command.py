"""Finds the cell, writes its project, and builds the wheel."""

import contextlib
import os
import re
import subprocess
import sys
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from ... import pipeline, reporting, session
from ...builder.build import Build
from ...builder.cache import Cache
from ...errors import JitError, OptionError, ToolchainError
from ...options import suggestion
from ...pieces import Context
from ...product import Product
from ...recipe import Recipe
from ...session import Load, Resolved
from ..notebooks import NotebookCell, read_cells
from ..replay import Replay
from .flattening import flattened
from .project import project_files

_VERSION = re.compile(r"\d+(\.\d+)*((a|b|rc)\d+)?(\.post\d+)?(\.dev\d+)?(\+[a-z\d.]+)?")


def export(
    name: str, notebook: str | None, output: str | None, version: str, wheel: bool, force: bool
) -> None:
    if not _VERSION.fullmatch(version):
        raise OptionError(f"--version must be a version such as 1.2.0, not {version!r}")
    load = _from_notebook(name, notebook) if notebook else _from_session(name)
    folder = Path(os.path.expanduser(output or name))
    _write(folder, project_files(name, version, load), force)
    print(f"Wrote {folder}. Install it with: pip install {folder.absolute()}")
    plan, binder = load.product.built.plan, load.exports.binder
    if plan and binder and (templates := [binder.path(t.name) for t in plan.interface.templates]):
        print(
            f"Left out, since a template needs a compiler when it is called: {', '.join(templates)}"
        )
    if wheel:
        _build_wheel(folder)


def _from_session(name: str) -> Load:
    if name not in session.current.named:
        raise OptionError(
            f"no cell named {name} has run here{suggestion(name, session.current.named)} "
            "(to read one from a saved notebook, add --from NOTEBOOK)"
        )
    load = session.newest(session.current.named[name])
    if not _needs_flattening(load.recipe, load.product):
        return load
    with load.snapshot.as_it_was() as recipe:
        return _loaded(recipe, load.product)


def _from_notebook(name: str, notebook: str) -> Load:
    cells = [cell for cell in read_cells(notebook) if cell.recipe]
    places = {cell.recipe.options.name: n for n, cell in enumerate(cells) if cell.recipe}
    if name not in places:
        hint = suggestion(name, filter(None, places))
        raise OptionError(
            f"{notebook} has no cell named {name} that can be read without running{hint}"
        )
    replay, wanted = Replay(), cells[places[name]]
    for cell in cells[: places[name]] if wanted.needs_earlier_cells else ():
        if cell.recipe and cell.recipe.language == "cpp":
            with contextlib.suppress(JitError), _built(cell, replay):  # it may not be needed
                pass
    with _built(wanted, replay) as (recipe, product):
        try:
            return _loaded(recipe, product)
        except JitError:
            raise
        except Exception as error:  # from the cell's own top-level code
            raise JitError(f"the cell {name} does not run by itself: {error!r}") from None


@contextlib.contextmanager
def _built(cell: NotebookCell, replay: Replay) -> Iterator[tuple[Recipe, Product]]:
    with Cache().scratch() as scratch, cell.in_its_folder(scratch) as typed:
        with Build(typed.folder, reporting.Silent()) as build:
            built = replay.build(build, typed)
        yield built


def _needs_flattening(recipe: Recipe, product: Product) -> bool:
    """The package must bind the other cells' classes as well."""
    return product.built.kind == "bound" and bool(recipe.cells or recipe.context != Context())


def _loaded(recipe: Recipe, product: Product) -> Load:
    """The stub of a Cython cell is written from its loaded module."""
    if _needs_flattening(recipe, product):
        recipe = flattened(recipe, product.built.included)
    cell = Resolved(replace(recipe, options=replace(recipe.options, annotate=False)))
    reporter = reporting.new_reporter(recipe.options)
    return pipeline.run(session.current, cell, reporter, _refuse_program)


def _refuse_program(recipe: Recipe, product: Product, seconds: float) -> None:
    if product.built.kind == "program":
        raise OptionError(f"{recipe.options.name} is a program; give its cell --bind")


def _write(folder: Path, files: Mapping[str, bytes], force: bool) -> None:
    paths = {folder / name: content for name, content in files.items()}
    try:
        differing = [
            str(p) for p, content in paths.items() if p.exists() and p.read_bytes() != content
        ]
        if differing and not force:
            raise JitError(
                f"nothing was written, because it would overwrite {', '.join(differing)}. "
                "Choose another folder with -o, or add --force."
            )
        for path, content in paths.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    except OSError as error:
        raise JitError(f"cannot write {error.filename}: {error.strerror}") from None


def _build_wheel(folder: Path) -> None:
    print("Building the wheel", flush=True)
    command = [sys.executable, "-m", "build", "--wheel", str(folder.absolute())]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", cwd="/")
    if done.returncode:
        raise ToolchainError(f"the wheel did not build:\n{(done.stdout + done.stderr)[-3000:]}")
    print(f"Wrote {max((folder / 'dist').glob('*.whl'), key=os.path.getmtime)}")
