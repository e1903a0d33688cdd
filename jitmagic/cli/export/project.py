"""The files of an exported project."""

import importlib.metadata
import json
import os
import pprint
import re
import string
from dataclasses import replace
from pathlib import Path

from ...builder.libraries import python_headers
from ...builder.versions import PACKAGE
from ...cpp.units import as_header, include_lines
from ...errors import OptionError
from ...interface import UNKNOWN, Plan
from ...options import Options
from ...product import Built
from ...session import Load
from . import cmake
from .stubs import bound_stub, module_stub

_TEMPLATES = Path(__file__).with_name("templates")
_SUPPORT = {"cpp/include/jit": "support/jit", "runtime/native": "support/runtime"}
_NOT_NEEDED = ("own_", "reading_", "streams.cpp", "program", "gomp", "kmp", "team")


def project_files(name: str, version: str, load: Load) -> dict[str, bytes]:
    built = load.product.built
    kind = built.kind
    if kind == "program" or built.cuda:
        raise OptionError(f"{name} is a program or a CUDA cell, and neither can be exported")
    for cell in load.cell.imported:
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
        "module": {"bound": "_jitmagic_runtime", "cython": "_native"}.get(kind, built.module),
        "nogil": str(options.nogil or built.openmp),
        "threads": str(built.threads),
    }
    values |= _requirements(kind, options, load)
    texts = {f"{home}/{cell.file}": as_header(cell, portable=True) for cell in built.included}
    texts |= {f"{home}/{part.file}": part.text for part in recipe.all_taken()}
    if kind == "bound":
        texts |= _bound_sources(name, home, built)
    else:
        texts[f"{home}/{name}.{'pyx' if kind == 'cython' else 'cpp'}"] = (
            include_lines(recipe) + snapshot.recipe.source
        )
    texts |= {
        "pyproject.toml": _filled("pyproject.toml", values),
        "README.md": _filled("README.md", values),
        "CMakeLists.txt": cmake.lists(built, options, values),
        f"python/{name}/__init__.py": _filled(
            "bound.py" if kind == "bound" else "plain.py", values
        ),
        f"python/{name}/__init__.pyi": bound_stub(built.plan)
        if built.plan
        else module_stub(load.exports),
        f"python/{name}/py.typed": "",
    }
    folders = _SUPPORT if kind == "bound" or load.recipe.cells else {}
    folders = folders | (
        {"runtime/binding": f"python/{name}/_support/runtime/binding"} if kind == "bound" else {}
    )
    for source, target in folders.items():
        for path in sorted(Path(PACKAGE, source).rglob("*.*")):
            if path.suffix in (".h", ".c", ".cpp", ".py") and not path.name.startswith(_NOT_NEEDED):
                files[f"{target}/{path.relative_to(Path(PACKAGE, source))}"] = path.read_bytes()
    for module in ("interface.py", "runtime/system.py") if kind == "bound" else ():
        files[f"python/{name}/_support/{module}"] = Path(PACKAGE, module).read_bytes()
    for taken in files.keys() & texts.keys():
        raise OptionError(
            f"the local file {os.path.basename(taken)} has the name of a generated one"
        )
    return files | {path: text.encode() for path, text in texts.items()}


def _all_options(load: Load) -> Options:
    options = load.product.built.options or load.recipe.options
    folders = dict.fromkeys(options.include + load.snapshot.recipe.options.include)
    return replace(options, include=tuple(folders))


def _bound_sources(name: str, home: str, built: Built) -> dict[str, str]:
    glue = built.glue
    assert glue and built.plan
    values = {"name": name, "tier": glue.tier, "opening": glue.opening}
    return {
        f"{home}/{name}.cpp": re.sub(r"(?m)^#line \d+\n", "", glue.text).lstrip("\n"),
        f"{home}/bindings.cpp": _filled("bindings.cpp", values) + glue.own,
        f"{home}/conversions.cpp": _filled("conversions.cpp", values) + glue.shared,
        f"python/{name}/_support/plan.py": _filled(
            "plan.py", {"plan": pprint.pformat(_for_another_link(built), width=200)}
        ),
    }


def _for_another_link(built: Built) -> Plan:
    """Its globals will be elsewhere, and nothing will see what its threads are given."""
    assert built.plan
    data = (UNKNOWN,) if built.threads else None if built.plan.data != () else ()
    return replace(built.plan, data=data)


def _requirements(kind: str, options: Options, load: Load) -> dict[str, str]:
    def pinned(package: str) -> str:
        major, minor = importlib.metadata.version(package).split(".")[:2]
        return f"{package}=={major}.{minor}.*"

    tools = [] if kind == "bound" else [pinned(kind)]
    # Torch has no stable ABI.
    building, running = ["scikit-build-core>=0.10", *tools, "numpy>=2"], ["numpy>=2,<3"]
    distributions = importlib.metadata.packages_distributions()
    lines = re.findall(
        r"(?m)^\s*(?:from\s+(\w+)\S*\s+(c?)import|(c?)import\s+(\w+))", load.recipe.source
    )
    compiled_in = {a or d for a, b, c, d in lines if b or c} | set(
        filter(python_headers, options.pkg)
    )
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
