"""The files of an exported project."""

from __future__ import annotations

import importlib.metadata
import json
import os
import re
import string
from dataclasses import replace
from pathlib import Path

from ...builder.build import Build
from ...builder.cache import with_tuples
from ...builder.events import Silent
from ...builder.versions import PACKAGE
from ...cells.loads import Load
from ...cells.running import build_cell
from ...cpp import lexical, prelude
from ...cpp.headers import Included
from ...cpp.request import EXPORTED
from ...errors import OptionError
from ...options import Options
from . import cmake
from .stubs import stub

_TEMPLATES = Path(__file__).with_name("templates")
_SUPPORT = {"cpp/include/jit": "support/jit", "runtime/native": "support/runtime"}


def project_files(name: str, version: str, load: Load) -> dict[str, bytes]:
    meta = load.product.entry.meta
    kind = meta.get("kind", "cython")
    if kind == "program" or load.recipe.options.cuda or lexical.has_kernel(load.recipe.source):
        raise OptionError(f"{name} is a program or a CUDA cell, and neither can be exported")
    for cell in load.imported:
        raise OptionError(f"{name} imports the cell {cell}, which a package cannot hold; join them")
    recipe = replace(load.snapshot.recipe, options=_all_options(load))
    snapshot = replace(load.snapshot, recipe=recipe).portable()
    options = snapshot.recipe.options
    # Local files keep their places relative to the cell, also those above its folder.
    depth = max((Path(path).parts.count("..") for path in snapshot.files), default=0)
    home = "/".join(["src", *Path(load.recipe.folder).parts[1:][-depth:]] if depth else ["src"])
    files = {
        os.path.normpath(f"{home}/{path}"): content for path, content in snapshot.files.items()
    }
    values = {
        "name": name,
        "version": version,
        "home": home,
        "module": meta.get("module", "_native"),
    }
    values |= _requirements(kind, options, load)
    texts = {
        f"{home}/{header}": text for header, text in Included(load.recipe).plain_headers.items()
    }
    if kind == "bound":
        texts |= _bound_sources(name, home, load)
    else:
        texts[f"{home}/{name}.{'pyx' if kind == 'cython' else 'cpp'}"] = snapshot.recipe.source
    texts |= {
        "pyproject.toml": _filled("pyproject.toml", values),
        "README.md": _filled("README.md", values),
        "CMakeLists.txt": cmake.lists(kind, options, meta["libraries"], values),
        f"python/{name}/__init__.py": _filled(
            "bound.py" if kind == "bound" else "plain.py", values
        ),
        f"python/{name}/__init__.pyi": stub(load.exports),
        f"python/{name}/py.typed": "",
    }
    folders = _SUPPORT if kind == "bound" or load.recipe.cells else {}
    folders = folders | (
        {"runtime/binding": f"python/{name}/_support/binding"} if kind == "bound" else {}
    )
    for source, target in folders.items():
        for path in sorted(Path(PACKAGE, source).rglob("*.*")):
            if path.suffix in (".h", ".c", ".py") and not path.name.startswith("own_"):
                files[f"{target}/{path.relative_to(Path(PACKAGE, source))}"] = path.read_bytes()
    for taken in files.keys() & texts.keys():
        raise OptionError(
            f"the local file {os.path.basename(taken)} has the name of a generated one"
        )
    return files | {path: text.encode() for path, text in texts.items()}


def _all_options(load: Load) -> Options:
    options = replace(
        load.recipe.options, **with_tuples(load.product.entry.meta.get("options", {}))
    )
    folders = dict.fromkeys(options.include + load.snapshot.recipe.options.include)
    return replace(options, include=tuple(folders))


def _bound_sources(name: str, home: str, load: Load) -> dict[str, str]:
    with load.snapshot.as_it_was() as recipe, Build(recipe.folder, Silent()) as build:
        entry = load.product.entry
        if not entry.is_intact():
            entry = build_cell(build, recipe).entry
        text, glue = map(entry.read, EXPORTED)
    text = re.sub(r"(?m)^#line \d+\n", "", text).lstrip("\n")
    late = tuple(m for m in load.recipe.options.define if not prelude.configures_a_library(m))
    opening = _filled("bindings.cpp", {"name": name, "defines": lexical.define_lines(late)})
    return {f"{home}/{name}.cpp": text, f"{home}/bindings.cpp": f"{opening}\n{glue}"}


def _requirements(kind: str, options: Options, load: Load) -> dict[str, str]:
    def pinned(package: str) -> str:
        major, minor = importlib.metadata.version(package).split(".")[:2]
        return f"{package}=={major}.{minor}.*"

    tool = pinned("nanobind" if kind == "bound" else kind)
    # A module built against NumPy 2 runs on NumPy 1.26 as well. Torch has no stable ABI.
    building, running = ["scikit-build-core>=0.10", tool, "numpy>=2"], ["numpy>=1.26,<3"]
    distributions = importlib.metadata.packages_distributions()
    lines = re.findall(
        r"(?m)^\s*(?:from\s+(\w+)\S*\s+(c?)import|(c?)import\s+(\w+))", load.recipe.source
    )
    compiled_in = {a or d for a, b, c, d in lines if b or c} | set(options.pkg)
    for package in sorted(({a or d for a, _, _, d in lines} | compiled_in) - {"numpy", "cython"}):
        for distribution in distributions.get(package, ())[:1]:
            version = importlib.metadata.version(distribution).partition("+")[0]
            running.append(f"{distribution}=={version}" if package in compiled_in else distribution)
            building += running[-1:] if package in compiled_in else []
    imports = "import torch  # noqa: F401  (loads the libraries that the module links to)\n" * (
        "torch" in options.pkg
    )
    return {"building": json.dumps(building), "running": json.dumps(running), "imports": imports}


def _filled(template: str, values: dict[str, str]) -> str:
    return string.Template((_TEMPLATES / f"{template}.in").read_text()).substitute(values)
