"""Finds the cell, writes its project, and builds the wheel."""

import os
import re
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ... import pipeline, reporting, session
from ...builder.cache import Cache
from ...cpp import lexical
from ...errors import JitError, OptionError, ToolchainError
from ...options import suggestion
from ...product import IncludedCell, Product
from ...recipe import Recipe
from ...session import Load, Resolved
from ..notebooks import read_cells
from .project import project_files

_VERSION = re.compile(r"\d+(\.\d+)*((a|b|rc)\d+)?(\.post\d+)?(\.dev\d+)?(\+[a-z\d.]+)?")


def export(
    name: str, notebook: str | None, output: str | None, version: str, wheel: bool, force: bool
) -> None:
    if not _VERSION.fullmatch(version):
        raise OptionError(f"--version must be a version such as 1.2.0, not {version!r}")
    load = _from_notebook(name, notebook) if notebook else _from_session(name)
    if load.exports.binder and load.recipe.cells:  # the package must bind their classes as well
        with load.snapshot.as_it_was() as recipe:
            load = _loaded(_flattened(recipe, load.product.built.included))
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
    return session.current.named[name]


def _from_notebook(name: str, notebook: str) -> Load:
    cells = {cell.recipe.options.name: cell for cell in read_cells(notebook) if cell.recipe}
    if name not in cells:
        hint = suggestion(name, filter(None, cells))
        raise OptionError(
            f"{notebook} has no cell named {name} that can be read without running{hint}"
        )
    with Cache().scratch() as scratch, cells[name].in_its_folder(scratch) as recipe:
        try:
            return _loaded(recipe)
        except JitError:
            raise
        except Exception as error:  # from the cell's own top-level code
            raise JitError(f"the cell {name} does not run by itself: {error!r}") from None


def _flattened(recipe: Recipe, included: Sequence[IncludedCell]) -> Recipe:
    """The included cells and then the cell itself, as one."""
    parts = [
        f"// From the cell {cell.file[:-2]}.\n"
        f"{lexical.define_lines(own.options.define)}{cell.text.strip()}\n\n"
        for cell, own in zip(included, recipe.all_cells().values(), strict=True)
    ]
    inclusion = rf'(?m)^[ \t]*#\s*include\s*"({"|".join(re.escape(c.file) for c in included)})".*\n'
    source = re.sub(inclusion, "", "".join([*parts, recipe.source]))
    headers = (h for cell in (*recipe.all_cells().values(), recipe) for h in cell.options.header)
    options = replace(recipe.options, header=tuple(dict.fromkeys(headers)))
    return replace(recipe, source=source, cells={}, options=options)


def _loaded(recipe: Recipe) -> Load:
    """The stub of a Cython cell is written from its loaded module."""
    included: dict[str, Load] = {}
    for name, cell in [*recipe.all_cells().items(), ("", recipe)]:
        cell = replace(cell, folder=recipe.folder, options=replace(cell.options, annotate=False))
        resolved = Resolved(cell, {inner: included[inner] for inner in cell.all_cells()})
        reporter = reporting.new_reporter(cell.options)
        included[name] = pipeline.run(session.current, resolved, reporter, _refuse_program)
    return included[""]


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
