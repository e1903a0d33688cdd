"""Finds the libraries and the cells that a C++ cell uses."""

import os
import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace

from ..builder import advice, flags
from ..builder.build import Workspace
from ..builder.flags import Flags
from ..builder.toolchain import Compiler
from ..diagnostic import Diagnostic
from ..errors import ToolchainError, compile_error
from ..pieces import Checked
from ..product import IncludedCell
from ..project import Project
from . import lexical, prelude, reading
from .units import Units, include_lines

_C_HEADERS = ("bits/stdc++.h", "assert.h", "omp.h", "stdint.h", "stdio.h", "string.h", "time.h")


def units_for(project: Project, space: Workspace, offered: Sequence[str] = ()) -> Units:
    """`offered` has the texts of pieces that the cell may come to take."""
    recipe, compiler = project.recipe, project.compiler
    cells = [recipe, *recipe.all_cells().values()]
    texts = [include_lines(cell) + cell.source for cell in cells]
    own = [*texts, *offered, *(part.text for part in recipe.all_taken())]
    texts = project.with_local_headers(own)
    libraries, openmp = project.library_flags(space), project.wants_openmp(texts)
    if openmp:
        libraries += flags.openmp(compiler)
    elif recipe.options.openmp is False:
        libraries += Flags(code=("-Wno-unknown-pragmas",))
    eigen = any(map(prelude.uses_eigen, texts))
    includes = lexical.library_includes(texts)
    units = Units(recipe, compiler, compiler, libraries, openmp, eigen, prelude.TIERS[0])
    if "torch" in recipe.options.pkg or eigen:
        units = units.with_prelude("torch" if "torch" in recipe.options.pkg else "eigen")
    elif len(texts) == len(own) and _may_go_unused(project, texts, includes):
        code = (lexical.code_only(lexical.without_includes(text, includes)) for text in texts)
        words = lexical.words("\n".join([*code, *recipe.options.define]))
        slow = frozenset(name for name in includes if prelude.for_includes([name]) != units.tier)
        units = replace(units, includes=slow, words=frozenset(words))
    else:
        units = units.with_prelude(prelude.for_includes(includes))
    if eigen:
        units = replace(units, libraries=libraries + _eigen(space, compiler, units.flags([])))
    for name, cell in recipe.all_cells().items():
        options = replace(recipe.options, define=cell.options.define, header=cell.options.header)
        its_recipe = replace(cell, options=options, folder=recipe.folder)
        included = _included(name, replace(units, recipe=its_recipe), space)
        units = replace(units, tier=included.tier, included=(*units.included, included))
    return units


def _may_go_unused(project: Project, texts: Sequence[str], includes: Iterable[str]) -> bool:
    """Whether nothing but the words of these texts can depend on what they include."""
    home = project.compiler.standard_headers
    is_standard = (n in _C_HEADERS or os.path.isfile(os.path.join(home, n)) for n in includes)
    asks = any(re.search(r"#\s*(if|elif)|##|\b(requires|decltype)\b", text) for text in texts)
    return all(is_standard) and not (asks or project.options.header or project.options.include)


def _included(name: str, units: Units, space: Workspace) -> IncludedCell:
    units, found = reading.read(units, space)
    recipe, interface, (text, linkable) = units.recipe, found.interface, found.without_main
    return IncludedCell(
        f"{name}.h",
        recipe.numbered_source,
        recipe.context.opening
        + lexical.define_lines(recipe.options.define)
        + include_lines(recipe),
        text,
        Checked(is_partial=units.checks) if found.has_main else found.checked,
        units.tier,
        found.renamed,
        frozenset(declared.type.key for declared in interface.types),
        interface.state,
        linkable,
    )


def refuse_state(included: Iterable[IncludedCell]) -> None:
    """For a module that is not bound by our glue, and so shares no variables."""
    for cell in included:
        for variable in cell.state:
            problem = (
                f"{cell.file} cannot be included: this cell would get a second copy of its "
                f"variable '{variable}'. Make that a field of a class."
            )
            raise compile_error([Diagnostic("error", problem)])


def _eigen(space: Workspace, compiler: Compiler, chosen: Flags) -> Flags:
    known = [*chosen.include_dirs, *chosen.system_dirs, ".", *compiler.include_dirs]
    prefixes = [os.environ.get("CONDA_PREFIX", sys.prefix), sys.prefix, "/opt/homebrew"]
    usual = [*(f"{prefix}/include" for prefix in prefixes), *compiler.include_dirs]
    for folder in [*known, *(os.path.join(folder, "eigen3") for folder in usual)]:
        if os.path.isdir(os.path.join(space.folder, folder, "Eigen")):
            return Flags() if folder in known else Flags(system_dirs=(folder,))
        space.inputs.add_missing(folder, ["Eigen"], space.folder)
    raise ToolchainError(f"Eigen is not installed. {advice.install('eigen')}")
