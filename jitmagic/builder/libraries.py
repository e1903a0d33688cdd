"""Flags for --pkg."""

import glob
import importlib
import importlib.util
import os
import shutil

from ..errors import ToolchainError
from ..options import split_words
from . import advice
from .build import Workspace
from .flags import Flags, from_words, library_folder
from .versions import package_folder, package_key


def packages_key(names: tuple[str, ...]) -> dict[str, str]:
    """What can be known of the packages without importing them. Their files are inputs too."""
    key = {f"package {name}": str(_python_folder(name)) for name in names}
    return key | (package_key("torch") if "torch" in names and _python_folder("torch") else {})


def package_flags(space: Workspace, name: str) -> Flags:
    if name == "torch":
        return _torch()
    if headers := python_headers(name):
        return Flags(system_dirs=(headers,), link=_bundled_libraries(package_folder(name)))
    return _pkg_config(space, name)


def python_headers(name: str) -> str:
    """Their folder, if the name is a Python package's that has any. Else it is pkg-config's."""
    if not (folder := _python_folder(name)):
        return ""
    get_include = getattr(importlib.import_module(name), "get_include", None)
    headers = str(get_include() if get_include else os.path.join(folder, "include"))
    return headers if os.path.isdir(headers) else ""


def _python_folder(name: str) -> str | None:
    spec = importlib.util.find_spec(name) if name.isidentifier() else None
    return next(iter(spec.submodule_search_locations or ()), None) if spec and spec.origin else None


def _bundled_libraries(folder: str) -> tuple[str, ...]:
    """So that -l can name them."""
    libraries = os.path.join(folder, "lib")
    has_some = glob.glob(f"{glob.escape(libraries)}/lib*")
    return tuple(library_folder(libraries)) if has_some else ()


def _torch() -> Flags:
    folder = package_folder("torch")
    torch = importlib.import_module("torch")
    return Flags(
        defines=(f"_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}",),
        system_dirs=(f"{folder}/include", f"{folder}/include/torch/csrc/api/include"),
        link=(*library_folder(f"{folder}/lib"), "-ltorch_python", "-ltorch_cpu", "-lc10"),
    )


def _pkg_config(space: Workspace, name: str) -> Flags:
    problem = f"--pkg {name} is not a Python package with headers"
    program = shutil.which("pkg-config")
    if program is None:
        raise ToolchainError(
            f"{problem}, and pkg-config is missing. {advice.install('pkg-config')}"
        )

    def ask(question: str) -> list[str]:
        status, answer = space.run(f"Looking for {name}", [program, question, "--", name])
        if status:
            raise ToolchainError(
                f"{problem}, and pkg-config does not know it. Install it with pip, or its "
                f"development package (often lib{name}-dev or {name}-devel), or set "
                "PKG_CONFIG_PATH."
            )
        return split_words(answer, "pkg-config's answer")

    compile_flags = from_words(ask("--cflags"))
    link = []
    for word in ask("--libs"):
        link += library_folder(word[2:]) if word.startswith("-L") else [word]
    space.depend_on([os.path.join(" ".join(ask("--variable=pcfiledir")), f"{name}.pc")])
    return Flags(
        compile_flags.code,
        compile_flags.defines,
        system_dirs=compile_flags.include_dirs + compile_flags.system_dirs,
        link=(*compile_flags.link, *link),
    )
