"""The flags and the text with which each kind of C++ cell is compiled."""

from __future__ import annotations

import os
import re
import sys
from dataclasses import replace

from ..builder import cuda, flags, libraries
from ..builder.diagnostics import CELL
from ..builder.flags import Flags
from ..builder.steps import Unit
from ..builder.toolchain import python_includes
from ..builder.versions import package_folder
from ..builder.workspace import Workspace
from ..runtime.support import NATIVE
from . import lexical, prelude
from .glue.script import GLUE
from .headers import Included
from .request import Request

GLUE_HEADER = "jit_glue.h"

_WARNINGS = ["-Wall", "-Wno-sign-compare"]
# Without these the optimiser may remove an endless loop or a null check, and so hide the mistake.
_HONEST = ["-fno-finite-loops", "-fno-delete-null-pointer-checks"]
_CHECKS = "return,integer-divide-by-zero"
_DEBUG_CHECKS = "signed-integer-overflow,shift,bounds"


class Units:
    def __init__(self, request: Request, space: Workspace) -> None:
        self.project = project = request.project
        self.compiler = request.compiler
        self.included = Included(project.recipe)
        self.texts = [project.recipe.source, *self.included.sources.values()]
        self.openmp = project.wants_openmp(self.texts, project.options.src)
        self.common = project.library_flags(space)  # for the cell and its extra sources alike
        if self.openmp:
            self.common += flags.openmp(project.compiler)
        elif project.options.openmp is False:
            self.common += Flags(code=("-Wno-unknown-pragmas",))
        self.eigen = any(map(prelude.uses_eigen, self.texts))
        if self.eigen:
            chosen = self._flags([])
            self.common += libraries.eigen(space, project.compiler, chosen)
        # nanobind's ready-made backend needs libstdc++ on Linux.
        self.own_backend = project.compiler.libcxx and sys.platform == "linux"

    @property
    def program_defaults(self) -> list[str]:
        checks = ["-fsanitize=address,undefined"] if self.project.options.debug else []
        return [*_WARNINGS, *_HONEST, "-pthread", *checks]

    @property
    def module_defaults(self) -> list[str]:
        return [*_WARNINGS, *_HONEST, *flags.hidden_symbols(self.project.compiler)]

    def program(self, text: str) -> Unit:
        chosen = self._flags(self.program_defaults)
        unit = self._unit(chosen, "Compiling the program", f'#line 1 "{CELL}"\n{text}')
        return replace(unit, opening=prelude.opening_includes(text))

    def own_module(self, text: str, library: str) -> Unit:
        chosen = self._flags(self.module_defaults)
        if library == "nanobind":
            chosen += self.nanobind()
        else:
            folders = os.path.join(package_folder(library), "include"), *python_includes()
            chosen += Flags(system_dirs=folders)
        return self._with_prelude(chosen, f"own_{library}.h", "", text)

    def body(self, text: str) -> Unit:
        """The user's code with no glue."""
        return self._with_prelude(self._cell_flags(text), "prelude.h", "", text)

    def whole(self, text: str, glue: str) -> Unit:
        chosen = self._cell_flags(text + self._tier_hints(glue)) + self.nanobind()
        text += f'\n#line 1 "<end>"\n#include "{GLUE_HEADER}"\n'
        unit = self._with_prelude(chosen, "glue.h", "JIT_MODULE(cell)\n", text)
        # A system header gives no warnings, whatever flags the user adds.
        header = f'#pragma GCC system_header\n#line 1 "{GLUE}"\n{glue}'
        return replace(unit, headers={**unit.headers, GLUE_HEADER: header})

    def glue_alone(self, skeleton: str, glue: str) -> Unit:
        unit = self.whole(skeleton, glue)
        for_users = re.compile("-f(no-)?sanitize|-fstack-protector|-O|-Wall")
        code = [flag for flag in unit.flags.code if not for_users.match(flag)]
        chosen = replace(unit.flags, code=(*code, "-O1", "-fno-plt", "-w"))
        return replace(unit, flags=chosen, stage="Compiling the glue", sources={}, silent=True)

    def link_flags(self, program: bool) -> list[str]:
        return list(self._flags(self.program_defaults if program else [], for_link=True).link)

    def nanobind(self) -> Flags:
        folder = package_folder("nanobind")
        split = ("NB_BACKEND_MODULE=nanobind_backend", "Py_LIMITED_API=0x030B0000")
        folders = f"{folder}/include", prelude.INCLUDE, NATIVE, *python_includes()
        return Flags(defines=() if self.own_backend else split, system_dirs=folders)

    def _cell_flags(self, text: str) -> Flags:
        options = self.project.options
        torch = "torch" in options.pkg
        texts = [text, *self.included.sources.values()]
        defines = prelude.macros(prelude.EVERYTHING if torch else max(map(prelude.tier, texts)))
        defines += ["JIT_EIGEN"] * self.eigen + ["JIT_TORCH"] * torch
        defaults = self.module_defaults
        if sys.platform == "linux" and self.compiler.family != "nvcc":  # the runtime handles them
            checks = f"{_CHECKS},{_DEBUG_CHECKS}" if options.debug else _CHECKS
            defaults += [f"-fsanitize={checks}", f"-fno-sanitize-recover={checks}"]
            defaults += ["-fstack-clash-protection", "-fstack-protector-strong"]
            defines += ["JIT_CHECKED", "_GLIBCXX_ASSERTIONS"] if options.debug else []
        return self._flags(defaults) + Flags(defines=tuple(defines), system_dirs=(prelude.INCLUDE,))

    @staticmethod
    def _tier_hints(glue: str) -> str:
        """What the glue needs that the cell may not name."""
        needs = {"::iterable<": "vector", "ostringstream": "ostringstream", "Callback": "function"}
        named = re.findall(r"\bstd::\w+", lexical.code_only(glue))
        return " ".join(["\n", *named, *(f"std::{name}" for k, name in needs.items() if k in glue)])

    def _flags(self, defaults: list[str], for_link: bool = False) -> Flags:
        project = self.project
        chosen = flags.for_options(
            project.compiler, project.options, defaults, project.build.folder
        )
        if for_link:
            chosen += Flags(link=flags.from_words(defaults).link)
        chosen += self.common
        return cuda.for_nvcc(self.compiler, chosen) if self.compiler.family == "nvcc" else chosen

    def _with_prelude(self, chosen: Flags, header: str, opening: str, text: str) -> Unit:
        """Macros go after the prelude, which is then shared, unless they configure a library."""
        late = [m for m in self.project.options.define if not prelude.configures_a_library(m)]
        leading = re.split(r"(?m)^\s*(?!#\s*(?:define|pragma))\S", lexical.without_comments(text))[
            0
        ]
        hoisted = [
            f"{name}={value.strip()}"
            for name, value in re.findall(r"#\s*define\s+(\w+)([ \t].*|$)", leading, re.MULTILINE)
            if prelude.configures_a_library(name)
        ]
        defines = (*(macro for macro in chosen.defines if macro not in late), *hoisted)
        text = f'{opening}{lexical.define_lines(tuple(late))}#line 1 "{CELL}"\n{text}'
        unit = self._unit(replace(chosen, defines=defines), "Compiling the cell", text)
        return replace(unit, prelude=prelude.header(header))

    def _unit(self, chosen: Flags, stage: str, text: str) -> Unit:
        sources = {CELL: self.project.recipe.numbered_source, **self.included.sources}
        headers = self.included.headers
        return Unit(
            self.compiler, chosen.without_link(), stage, text, sources=sources, headers=headers
        )
