"""The Python interface. It imports the rest on first use, so that %load_ext is quick."""

from types import ModuleType
from typing import TYPE_CHECKING, Any, Literal

from .errors import JitError
lazy from . import following, options, pipeline, reporting
lazy from .definitions import Run
lazy from .recipe import Recipe, clean_source
lazy from .reporting import listed
lazy from .runtime.binding.elementwise import ufunc_of
lazy from .runtime.cfunc import as_ctypes
lazy from .session import current
lazy from .sharing import pickles

if TYPE_CHECKING:
    from .pipeline import OnBuilt
    from .reporting import Reporter
    from .session import Load


def compile_cpp(source: str, **options: Any) -> ModuleType:
    """Compile C++ and return its module. The keywords are the long options of %%cppjit.

    Source with a main() is run as a program, unless bind=True, and its module is empty.
    """
    return _compile("cpp", source, options)


def compile_cython(source: str, **options: Any) -> ModuleType:
    """Compile Cython and return its module. The keywords are the long options of %%cythonjit."""
    return _compile("cython", source, options)


def cfunc(function: Any) -> Any:
    """The C function behind a C++ function of numbers and pointers, as a ctypes function."""
    return as_ctypes(function)


def ufunc(function: Any) -> Any:
    """A C++ function of numbers, or a template of one, as a `numpy.ufunc`."""
    return ufunc_of(function)


def run_cell(run: Run, reporter: Reporter, on_built: OnBuilt | None = None) -> Load:
    """Run a cell in this process's session, as both magics and both functions above do."""
    load = pipeline.run(current, current.resolve(run), reporter, on_built)
    pickles.enable(load)
    if run.recipe.options.name:
        current.give_name(run.recipe.options.name, load)
    following.add(current, run, load)
    return load


def _compile(
    language: Literal["cpp", "cython"], source: str, keywords: dict[str, Any]
) -> ModuleType:
    recipe = Recipe(language, clean_source(source), options.resolve(language, keywords))
    try:
        load = run_cell(Run(recipe), reporter := reporting.new_reporter(recipe.options))
    except JitError as error:
        raise error.with_traceback(None) from None  # our frames would only bury the message
    names = "a program" if load.is_program else listed(list(load.exports.names)) or "a module"
    reporter.close(f"compile_{language} built {names} in {load.seconds:.1f} s")
    return load.module
