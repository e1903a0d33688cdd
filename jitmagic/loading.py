"""What cells and their templates' instances share: a build's scope, and loading its binary."""

import contextlib
import importlib
import os
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from . import support
from .builder.build import Build, full_disk, is_out_of_space
from .builder.cache import Cache
from .builder.inputs import fingerprint
from .builder.process import ending_with_us
from .errors import CacheError
from .interface import Static
from .product import LIBRARY, Product
from .recipe import Recipe
from .reporting import Reporter
from .runtime import loader, system
from .runtime.lines import Origin
from .runtime.loader import Opened
from .runtime.statics import Home, Link

_ATTEMPTS = 4
_SHARED_LIBRARY = re.compile(r"\.(so[\d.]*|dylib)$")
_PYBIND11_REGISTRY = b"_jitmagic_load_0000000000000000"  # see cpp/include/jit/own_pybind11.h


def building[T](
    recipe: Recipe, reporter: Reporter, work: Callable[[Build], T], what: str = "the cell"
) -> T:
    """Do the work, again if the cache was deleted under it."""
    started, outcome = time.monotonic(), "Failed to build"
    try:
        for _ in range(_ATTEMPTS):
            with (
                contextlib.suppress(FileNotFoundError),
                ending_with_us(),
                Build(recipe.folder, reporter) as build,
            ):
                result, outcome = work(build), "Built"
                return result
        raise CacheError(f"files keep vanishing from {Cache().location}; see %jitmagic log")
    except OSError as error:
        if is_out_of_space(error):  # even a hit writes a copy of the binary
            raise full_disk(Cache()) from None
        raise
    except KeyboardInterrupt:
        outcome = "Interrupted the build of"
        raise
    finally:
        reporter.close(f"{outcome} {what} after {time.monotonic() - started:.1f} s")


@contextlib.contextmanager
def opened(
    build: Build,
    recipe: Recipe,
    product: Product,
    origin: Origin,
    home_of: Callable[[Static], Home],
) -> Iterator[Opened]:
    """A fresh copy of the binary. Its file goes when this ends."""
    binary = product.entry.read(LIBRARY)
    if product.built.kind == "pybind11":
        own = _PYBIND11_REGISTRY[:-16] + os.urandom(8).hex().encode()
        binary = system.loadable(binary.replace(_PYBIND11_REGISTRY, own))
    names = filter(_SHARED_LIBRARY.search, product.entry.inputs.files)
    paths = [os.path.normpath(os.path.join(build.folder, name)) for name in names]
    loader.check_libraries({path: fingerprint(path)[0] for path in paths})
    support.prepare(build, product.compiler, binary)
    if "torch" in recipe.options.pkg:
        importlib.import_module("torch")  # it sets up the libraries that the cell links to
    interface = product.built.plan.interface if product.built.plan else None
    is_shared = interface and (interface.statics or interface.polymorphic)
    link = Link(interface.statics, home_of) if interface and is_shared else None
    with build.cache.scratch() as folder:
        library = loader.open_cell(folder, binary, origin, link)
        yield replace(library, libraries=paths, watched=support.watched(), link=link)
