"""The CMakeLists.txt of an exported project: the cell's options, in CMake's words."""

import os
import re
from collections.abc import Iterable, Mapping

from ... import support
from ...builder import flags, libraries
from ...cpp import prelude
from ...options import Options
from ...product import Built


def lists(built: Built, options: Options, values: Mapping[str, str]) -> str:
    kind = built.kind
    name, home, module = values["name"], values["home"], values["module"]
    standard = (
        re.sub(r"\D", "", options.std or "") if re.search(r"\+\+|^\d", options.std or "") else "20"
    )
    lines = [
        "cmake_minimum_required(VERSION 3.19)",
        "project(${SKBUILD_PROJECT_NAME} LANGUAGES C CXX)",
        "",
        f"set(CMAKE_CXX_STANDARD {standard if len(standard) == 2 else 20})",
        "find_program(CCACHE ccache)",
        "if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)",
        "  set(CMAKE_C_COMPILER_LAUNCHER ${CCACHE})",
        "  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})",
        "endif()",
        "find_package(Python REQUIRED COMPONENTS Interpreter Development.Module NumPy)",
        "",
        *_target(kind, options, name, home, module),
    ]

    def add(command: str, arguments: Iterable[str], quote: bool = True) -> None:
        if listed := [_quoted(argument) if quote else argument for argument in arguments]:
            lines.append(f"target_{command}({module} PRIVATE {' '.join(listed)})")

    def inside(paths: Iterable[str]) -> list[str]:
        return [os.path.normpath(os.path.join(home, path)) for path in paths]

    defines = [
        m
        for m in options.define
        if kind != "bound" or options.src or prelude.configures_a_library(m)
    ]
    defines += ["JIT_GLUE"] * (kind == "bound")
    code = [
        f"-O{options.optimize}",
        *flags.arithmetic(options),
        "-fwrapv" if kind == "cython" else "-UNDEBUG",
    ]
    add("sources", inside(options.src))
    add("include_directories", [*inside([".", *options.include]), "support", "support/runtime"])
    add("compile_definitions", defines)
    add("compile_options", [*code, *(a for a in options.compile_args if not a.endswith("=native"))])
    add("link_directories", options.library_dir)
    add(
        "link_libraries",
        ["Python::NumPy", *options.link_args, *(f"-l{lib}" for lib in options.lib)],
    )
    watched = "".join(f",--wrap={name}" for name in support.bound_wrappers() if kind == "bound")
    lines += [
        "if(NOT APPLE)",
        f"  target_link_options({module} PRIVATE LINKER:-Bsymbolic{watched})",
        "endif()",
    ]
    if built.openmp:
        lines.append("find_package(OpenMP REQUIRED)")
        add("link_libraries", ["OpenMP::OpenMP_C", "OpenMP::OpenMP_CXX"])
    if built.eigen:
        lines.append("find_package(Eigen3 REQUIRED NO_MODULE)")
        add("link_libraries", ["Eigen3::Eigen"])
    for package in options.pkg:
        lines += _package(package, module)
    for index, argument in enumerate(options.cmake):
        folder, _, target = argument.partition(":")
        lines += [
            "set(CMAKE_POSITION_INDEPENDENT_CODE ON)",
            f"add_subdirectory({_quoted(folder)} library{index} EXCLUDE_FROM_ALL)",
        ]
        lines += (
            []
            if target
            else [
                f"get_directory_property(targets DIRECTORY {_quoted(folder)} BUILDSYSTEM_TARGETS)"
            ]
        )
        add("link_libraries", [target or "${targets}"], quote=False)
    return "\n".join([*lines, "", f"install(TARGETS {module} DESTINATION {name})", ""])


def _target(kind: str, options: Options, name: str, home: str, module: str) -> list[str]:
    source = _quoted(f"{home}/{name}.cpp")
    if kind == "pybind11":
        return ["find_package(pybind11 CONFIG REQUIRED)", f"pybind11_add_module({module} {source})"]
    if kind == "nanobind":
        return [
            "find_package(nanobind CONFIG REQUIRED)",
            f"nanobind_add_module({module} NOMINSIZE {source})",
        ]
    if kind == "bound":
        glue = " ".join(_quoted(f"{home}/{part}.cpp") for part in ("bindings", "conversions"))
        return [
            f"python_add_library({module} MODULE WITH_SOABI {glue}",
            "  support/jit/glue/support.cpp support/runtime/runtime.c)",
            f"set_target_properties({module} PROPERTIES CXX_VISIBILITY_PRESET hidden)",
        ]
    output = f"${{CMAKE_CURRENT_BINARY_DIR}}/{module}.{'cpp' if options.cplus else 'c'}"
    search = [
        word
        for path in (".", *options.include)
        for word in ("-I", _quoted(os.path.join(home, path)))
    ]
    words = [f"-{options.language_level}", *["--cplus"] * options.cplus, *search]
    return [
        "add_custom_command(",
        f"  OUTPUT {output}",
        f"  COMMAND Python::Interpreter -m cython {' '.join(words)} --module-name {name}.{module}",
        f"          {_quoted(f'{home}/{name}.pyx')} -o {output}",
        f"  DEPENDS {_quoted(f'{home}/{name}.pyx')}",
        "  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} VERBATIM)",
        f"python_add_library({module} MODULE WITH_SOABI {output})",
    ]


def _package(package: str, module: str) -> list[str]:
    if not libraries.python_headers(package):
        label = re.sub(r"\W", "_", package)
        return [
            "find_package(PkgConfig REQUIRED)",
            f"pkg_check_modules({label} REQUIRED IMPORTED_TARGET {_quoted(package)})",
            f"target_link_libraries({module} PRIVATE PkgConfig::{label})",
        ]
    folder = "p.get_include() if hasattr(p, 'get_include') else p.__path__[0] + '/include'"
    ask = f"import {package} as p; print({folder}, end='')"
    lines = [
        f'execute_process(COMMAND ${{Python_EXECUTABLE}} -c "{ask}"',
        "  OUTPUT_VARIABLE headers COMMAND_ERROR_IS_FATAL ANY)",
        f"target_include_directories({module} SYSTEM PRIVATE ${{headers}})",
    ]
    if package == "torch":
        lines += [
            "set(api_headers ${headers}/torch/csrc/api/include)",
            f"target_include_directories({module} SYSTEM PRIVATE ${{api_headers}})",
            f"target_link_directories({module} PRIVATE ${{headers}}/../lib)",
            f"target_link_libraries({module} PRIVATE torch_python torch_cpu c10)",
        ]
    return lines


def _quoted(text: str) -> str:
    if re.fullmatch(r"[\w./:=+,-]+", text):
        return text
    return '"' + re.sub(r'([\\"$;])', r"\\\1", text) + '"'
