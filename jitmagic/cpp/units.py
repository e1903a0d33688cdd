"""The flags and the text with which each kind of C++ cell is compiled. It runs nothing."""

import functools
import importlib.util
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from ..builder import cuda, flags
from ..builder.flags import Flags
from ..builder.toolchain import Compiler, python_includes
from ..builder.unit import Unit
from ..builder.versions import package_folder
from ..diagnostic import CELL, Diagnostic
from ..interface import RENAMED
from ..pieces import Checked, Taken
from ..product import IncludedCell
from ..recipe import Recipe
from ..runtime.system import HOST
from ..support import NATIVE
from . import lexical, prelude

GLUE = "<glue>"  # the file name that compilers are given for it

_GLUE_HEADER = "jit_glue.h"
_WARNINGS = ["-Wall", "-Wno-sign-compare"]
# Without these the optimiser may remove an endless loop or a null check, and so hide the mistake.
_HONEST = ["-fno-finite-loops", "-fno-delete-null-pointer-checks"]
_CHECKS = "return,integer-divide-by-zero"
_DEBUG_CHECKS = "signed-integer-overflow,shift"
# AddressSanitizer says more of an overrun than the check of object sizes, which would come first.
_SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize=object-size"]
_BOUNDS = ("-fsanitize=bounds", "-fno-sanitize-recover=bounds")


@dataclass(frozen=True)
class Units:
    recipe: Recipe
    host: Compiler
    compiler: Compiler  # the host, or nvcc
    libraries: Flags  # for the cell and its extra sources alike
    openmp: bool
    eigen: bool
    tier: str  # of its prelude; until it has been read, the least that it could have
    includes: frozenset[str] = frozenset()  # standard headers, which it may not really use
    words: frozenset[str] = frozenset()  # of all the text that could use them
    included: tuple[IncludedCell, ...] = ()
    library_headers: Flags = field(default_factory=Flags)  # for a compiler, and not the reader
    exports: bool = False  # other binaries must find its variables and its tables of virtuals

    def with_prelude(self, tier: str) -> Units:
        """That one at the least."""
        return replace(self, tier=max(self.tier, tier, key=prelude.rank))

    @property
    def idle_includes(self) -> frozenset[str]:
        """Those that tiers.py has found it can do without."""
        own = prelude.rank(self.tier)
        return frozenset(n for n in self.includes if prelude.rank(prelude.for_includes([n])) > own)

    @property
    def shares(self) -> bool:
        """Whether binaries can be pointed at each other's variables."""
        return HOST.is_elf and self.compiler.family != "nvcc"

    @property
    def has_libraries(self) -> bool:
        options = self.recipe.options
        return bool(options.src or options.lib or options.cmake or options.pkg)

    @property
    def checks(self) -> bool:
        """Whether indices are checked."""
        options = self.recipe.options
        return (options.debug or not options.unchecked) and self.compiler.family != "nvcc"

    # Flags

    @property
    def program_defaults(self) -> list[str]:
        checks = _SANITIZERS if self.recipe.options.debug else []
        return [*_WARNINGS, *_HONEST, "-pthread", *checks]

    @property
    def module_defaults(self) -> list[str]:
        return [*_WARNINGS, *_HONEST, *flags.hidden_symbols(self.host)]

    def flags(self, defaults: list[str]) -> Flags:
        chosen = flags.for_options(self.host, self.recipe.options, defaults, self.recipe.folder)
        chosen += Flags(link=flags.from_words(defaults).link) + self.libraries
        return cuda.for_nvcc(self.compiler, chosen) if self.compiler.family == "nvcc" else chosen

    @functools.cached_property
    def bound_flags(self) -> Flags:
        defaults, defines, debug = self.module_defaults, ["JIT_GLUE"], self.recipe.options.debug
        defaults += ["-fno-semantic-interposition"] * (self.host.family == "gcc")
        if HOST.wraps and self.compiler.family != "nvcc":  # the runtime handles them
            checks = f"{_CHECKS},{_DEBUG_CHECKS}" if debug else _CHECKS
            defaults += [f"-fsanitize={checks}", f"-fno-sanitize-recover={checks}"]
            defaults += ["-fstack-clash-protection", "-fstack-protector-strong"]
            defaults += flags.access_checks(self.host) if debug else []
            defines += ["_GLIBCXX_ASSERTIONS", "JIT_DEBUG"] if debug else []
        ours = Flags(
            defines=tuple(defines), system_dirs=(prelude.INCLUDE, NATIVE, *python_includes())
        )
        return self._before_prelude(self.flags(defaults) + ours)

    @property
    def _library_choice(self) -> Flags:
        """What makes the C++ library's types differ from those of its usual build."""
        chosen = self._before_prelude(self.flags([]))
        code = tuple(flag for flag in chosen.code if flag.startswith("-stdlib"))
        return Flags(code, tuple(m for m in chosen.defines if re.match("_GLIBCXX_(USE|DEBUG)", m)))

    @property
    def needs_nanobind_source(self) -> bool:
        """nanobind's ready-made backend is optional, and needs the system's usual C++ library."""
        is_usual = self.host.libcxx == HOST.is_apple and self._library_choice == Flags()
        return not (is_usual and importlib.util.find_spec("nanobind_backend"))

    def binding_library(self, name: str) -> Flags:
        """For a cell with its own module, and for its extra sources."""
        if name == "nanobind":
            return self.nanobind()
        return Flags(system_dirs=(f"{package_folder(name)}/include", *python_includes()))

    def nanobind(self) -> Flags:
        split = ("NB_BACKEND_MODULE=nanobind_backend", "Py_LIMITED_API=0x030F0000")
        folders = f"{package_folder('nanobind')}/include", *python_includes()
        return Flags(defines=() if self.needs_nanobind_source else split, system_dirs=folders)

    def _before_prelude(self, chosen: Flags) -> Flags:
        """Macros go after the prelude, which is then shared, unless they configure a library."""
        code = lexical.without_comments(self.recipe.source)
        leading = re.split(r"(?m)^\s*(?!#\s*(?:define|pragma))\S", code, maxsplit=1)[0]
        hoisted = [
            f"{name}={value.strip()}"
            for name, value in re.findall(r"#\s*define\s+(\w+)([ \t].*|$)", leading, re.MULTILINE)
            if prelude.configures_a_library(name)
        ]
        early = (macro for macro in chosen.defines if macro not in self._late_macros)
        return replace(chosen, defines=(*early, *hoisted))

    # Texts

    @property
    def _late_macros(self) -> list[str]:
        return [m for m in self.recipe.options.define if not prelude.configures_a_library(m)]

    @property
    def opening(self) -> str:
        """What stands between the prelude and the cell."""
        return self.recipe.context.opening + self.given

    @property
    def given(self) -> str:
        """What the magic's line adds."""
        return lexical.define_lines(self._late_macros) + include_lines(self.recipe)

    def program(self, checked: Checked) -> Unit:
        chosen, source = self.flags(self.program_defaults), self.recipe.numbered_source
        opening = include_lines(self.recipe)
        unit = self._checked_unit(chosen, "Compiling the program", opening, source, checked)
        return replace(
            unit, opening="" if self.recipe.options.header else prelude.opening_includes(source)
        )

    def own_module(self, library: str) -> Unit:
        chosen = self._before_prelude(self.flags(self.module_defaults))
        chosen += self.binding_library(library)
        unit = self._unit(chosen, "Compiling the cell", self.opening, self.recipe.numbered_source)
        return replace(unit, prelude=prelude.header(f"own_{library}.h"))

    def bound(self, text: str, checked: Checked, glue: str) -> Unit:
        chosen = self.bound_flags
        opening = "#pragma GCC visibility push(default)\n" * self.exports + self.opening
        unit = self._checked_unit(chosen, "Compiling the cell", opening, text, checked)
        lean = functools.partial(lexical.without_includes, headers=self.idle_includes)
        headers = {name: lean(header) for name, header in unit.headers.items()}
        unit = replace(unit, text=lean(unit.text), headers=headers, prelude=prelude.path(self.tier))
        return _with_glue(unit, glue)

    def shared_glue(self, glue: str) -> Unit:
        """Glue that names nothing of the cell's, and so stays cached while the cell is edited."""
        chosen = (self.library_headers + self.bound_flags).without_link()
        header = prelude.path(self.tier)
        unit = Unit(self.compiler, chosen, "Compiling the conversions", prelude=header, silent=True)
        return _with_glue(unit, glue)

    def support(self, name: str) -> Unit:
        """One of our own sources, which must use the same C++ library as the cell."""
        kept = [flag for flag in self.flags([]).code if flag.startswith("-stdlib")]
        code = (
            "-O1",
            "-fPIC",
            "-std=c++17",
            "-fvisibility=hidden",
            *kept,
            *flags.any_cpu(self.host),
        )
        macros = tuple(
            m for m in self.bound_flags.defines if m.startswith(("_GLIBCXX_USE", "JIT_DEBUG"))
        )
        chosen = Flags(code, macros, system_dirs=(prelude.INCLUDE, NATIVE))
        chosen = cuda.for_nvcc(self.compiler, chosen) if self.compiler.family == "nvcc" else chosen
        text = f"#include <jit/{name}>\n"
        return Unit(
            self.compiler, chosen.without_link(), "Compiling the support code", text, local=False
        )

    def nanobind_source(self) -> Unit:
        folder = package_folder("nanobind")
        code = "-O2 -fPIC -std=c++17 -fvisibility=hidden -fno-strict-aliasing -w -g0"
        own = Flags(
            tuple(code.split()), ("NDEBUG",), system_dirs=(f"{folder}/ext/robin_map/include",)
        )
        path = os.path.join(folder, "src", "nb_combined.cpp")
        own += self._library_choice + self.nanobind()
        return Unit(self.host, own, "Compiling nanobind", path=path, local=False)

    def _checked_unit(
        self, chosen: Flags, stage: str, opening: str, text: str, checked: Checked
    ) -> Unit:
        others = [c.checked for c in self.included] + [p.checked for p in self.recipe.all_taken()]
        is_partial = any(text.is_partial for text in (checked, *others * self.checks))
        chosen = self.library_headers + chosen + Flags(code=_BOUNDS * is_partial)
        unit = self._unit(chosen, stage, opening, checked.text or text)
        return replace(unit, headers=self.headers(self.checks))

    def headers(self, checked: bool = False) -> dict[str, str]:
        """Those that stand for other cells."""
        cells = (replace(c, text=c.checked.text * checked or c.linkable) for c in self.included)
        taken = {p.file: p.checked.text * checked or p.text for p in self.recipe.all_taken()}
        return taken | {cell.file: as_header(cell) for cell in cells}

    def _unit(self, chosen: Flags, stage: str, opening: str, text: str) -> Unit:
        taken = {part.name: part for part in self.recipe.all_taken()}
        sources = {name: part.source for name, part in taken.items()}
        sources |= {cell.file: cell.source for cell in self.included}
        return Unit(
            self.compiler,
            chosen.without_link(),
            stage,
            f'#line 1 "<options>"\n{opening}#line 1 "{CELL}"\n{text}',
            sources={**sources, CELL: self.recipe.numbered_source},
            headers=self.headers(),
            reword=functools.partial(_reworded, taken),
        )


def include_lines(recipe: Recipe) -> str:
    names = (name if name[0] == "<" else f'"{name}"' for name in recipe.options.header)
    return "".join(f"#include {name}\n" for name in names)


def as_header(cell: IncludedCell, portable: bool = False) -> str:
    """`portable` is for a project that has the jit folder on its include path."""
    path = f"<jit/prelude/{cell.tier}.h>" if portable else f'"{prelude.path(cell.tier)}"'
    numbering = "" if portable else f'#line 1 "{cell.file}"\n'
    return f"#pragma once\n#include {path}\n{cell.opening}{numbering}{cell.text}"


def _with_glue(unit: Unit, glue: str) -> Unit:
    # A system header gives no warnings, whatever flags the user adds.
    header = f'#pragma GCC system_header\n#line 1 "{GLUE}"\n{glue}'
    text = f'{unit.text}\n#line 1 "<end>"\n#include "{_GLUE_HEADER}"\n'
    return (
        replace(unit, text=text, headers={**unit.headers, _GLUE_HEADER: header}) if glue else unit
    )


def _reworded(taken: Mapping[str, Taken], diagnostic: Diagnostic) -> Diagnostic:
    text = diagnostic.message.replace(RENAMED, "").replace("std::__cxx11::", "std::")
    text = text.replace("std::basic_string<char>", "std::string")
    text = text.replace("jit::detail::Subscript", "size_t").replace("jit_unnamed::", "")
    line, source = 0 if diagnostic.file == "<options>" else diagnostic.line, diagnostic.source
    if part := taken.get(diagnostic.file):  # its own cell has shown its warnings
        line, source = line + part.line - 1, source * (diagnostic.severity != "warning")
    notes = tuple(_reworded(taken, note) for note in diagnostic.notes)
    return replace(diagnostic, message=text, notes=notes, line=line, source=source)
