"""How each tool turns a kernel into a function."""

import contextlib
import ctypes
import functools
import importlib
import io
import math
import subprocess
import sys
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from .kernels import Kernel

helpers: dict[str, Any] = {}  # compiled ones, for Numba
Function = Callable[..., float]

JIT_ARRAYS = "jit::array<const double> x, jit::array<double> out"
_HEADERS = {"sqrt": "cmath", "std::min": "algorithm", "std::map": "map", "std::string": "string"}
_BY_HAND = "-O3 -march=native -std=c++20 -fno-math-errno -ffp-contract=off -shared -fPIC"


@functools.cache
def shell() -> Any:
    from IPython.core.interactiveshell import InteractiveShell

    return InteractiveShell.instance()


def run_cell(text: str, extension: str = "", cell_id: str = "edited") -> dict[str, Any]:
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        if extension:
            shell().extension_manager.load_extension(extension)
        shell().run_cell(text, cell_id=cell_id).raise_error()
    return shell().user_ns


def cpp_source(kernel: Kernel, name: str, salt: int, arrays: str, opening: str = "") -> str:
    """`arrays` declares the two array parameters, which the scalar kernel does not have."""
    parameters = "long n" if kernel.is_scalar else f"{arrays}, long n"
    opening = "" if kernel.is_scalar else opening
    text = f"{kernel.before}\ndouble {name}({parameters}) {{\n{opening}{kernel.cpp}\n}}\n"
    return text.replace("SALT", str(salt)).replace("NAME", name)


def cell(tool: str, kernel: Kernel, name: str, salt: int) -> tuple[str, str]:
    """The cell that defines it, and an expression that then gives the function."""
    if tool == "cppjit":
        return f"%%cppjit\n{cpp_source(kernel, name, salt, JIT_ARRAYS)}", name
    if tool in ("cythonjit", "cython"):
        return f"%%{tool}\n{cython_source(kernel, name, salt)}", name
    if tool == "magicbind":
        # It binds no arrays without a copy, so they go by address, which is its cheapest signature.
        opening = "auto* x = (const double*)a; auto* out = (double*)b;"
        source = kernel.earlier[0] + "\n" + plain_cpp(kernel, name, salt, "long a, long b", opening)
        function = f"bound.{name}" if kernel.is_scalar else f"tools.by_address(bound.{name})"
        return f"%%magicbind bound\n{source}", function
    return f"{name} = tools.{tool}(BY_NAME[{kernel.name!r}], {name!r}, {salt})", name


def earlier_cell(tool: str, kernel: Kernel) -> str:
    """The tools that keep nothing between builds get the helper with each cell."""
    cpp, python = kernel.earlier
    cells = {
        "cppjit": f"%%cppjit\n{cpp}",
        "cppyy": f"__import__('cppyy').cppdef({cpp!r})",
        "pypi_cppjit": f"__import__('cppjit').cppdef({cpp!r})",
        "numba": f"{python}\ntools.helpers['well'] = __import__('numba').njit('f8(f8)')(well)",
    }
    return cells.get(tool, "pass")


def plain_cpp(kernel: Kernel, name: str, salt: int, arrays: str, opening: str = "") -> str:
    includes = "".join(f"#include <{h}>\n" for word, h in _HEADERS.items() if word in kernel.cpp)
    return includes + cpp_source(kernel, name, salt, arrays, opening)


def _python(kernel: Kernel, salt: int, heading: str, declarations: str = "") -> str:
    body = f"{declarations}\n{kernel.python}".replace("SALT", str(salt))
    return f"{heading}:\n{textwrap.indent(body, '    ')}\n"


def cppjit(kernel: Kernel, name: str, salt: int, flags: str = "") -> Function:
    source = cpp_source(kernel, name, salt, JIT_ARRAYS)
    return run_cell(f"%%cppjit {flags}\n{source}", "jitmagic")[name]


def cython_source(kernel: Kernel, name: str, salt: int) -> str:
    if kernel.is_scalar:
        return _python(kernel, salt, f"def {name}(long n)")
    heading = f"def {name}(const double[::1] x, double[::1] out, long n)"
    opening = "# cython: boundscheck=False, wraparound=False, cdivision=True\n"
    return f"{opening}from libc.math cimport sqrt\n" + _python(
        kernel, salt, heading, kernel.declarations
    )


def python(kernel: Kernel, name: str, salt: int) -> Function:
    names = {"sqrt": math.sqrt, "np": np}
    exec(kernel.earlier[1], names)
    names |= helpers
    exec(_python(kernel, salt, f"def {name}({'n' if kernel.is_scalar else 'x, out, n'})"), names)
    return names[name]


def numba(kernel: Kernel, name: str, salt: int) -> Function:
    import numba

    signature = "f8(i8)" if kernel.is_scalar else "f8(f8[::1], f8[::1], i8)"
    return numba.njit(signature, error_model="numpy")(python(kernel, name, salt))


def cppyy(kernel: Kernel, name: str, salt: int, package: str = "cppyy") -> Function:
    module = importlib.import_module(package)
    name = f"{name}_{salt}"  # it cannot redefine a function
    module.cppdef(plain_cpp(kernel, name, salt, "const double* x, double* out"))
    return getattr(module.gbl, name)


pypi_cppjit = functools.partial(cppyy, package="cppjit")


def tvm_ffi(kernel: Kernel, name: str, salt: int) -> Function:
    from tvm_ffi import cpp

    opening = "auto* x = (const double*)a.data_ptr(); auto* out = (double*)b.data_ptr();"
    source = (
        kernel.earlier[0]
        + "\n"
        + plain_cpp(kernel, name, salt, "tvm::ffi::TensorView a, tvm::ffi::TensorView b", opening)
    )
    return getattr(cpp.load_inline(name=f"{name}_{salt}", cpp_sources=source, functions=name), name)


def cppimport(kernel: Kernel, name: str, salt: int) -> Function:
    opening = "auto* x = a.data(); auto* out = b.mutable_data();"
    arrays = "pybind11::array_t<double> a, pybind11::array_t<double> b"
    source = plain_cpp(kernel, name, salt, arrays, opening)
    header = "pybind11" if kernel.is_scalar else "numpy"
    binding = f'PYBIND11_MODULE({name}_{salt}, m) {{ m.def("{name}", &{name}); }}\n'
    text = f"#include <pybind11/{header}.h>\n{source}{binding}"
    return getattr(by_cppimport(text, f"{name}_{salt}"), name)


def by_cppimport(source: str, module: str) -> Any:
    Path(f"{module}.cpp").write_text(
        f"{source}/*\n<%\nsetup_pybind11(cfg)\ncfg['compiler_args'] = ['-std=c++17', '-w']\n%>\n*/\n"
    )
    sys.path.insert(0, str(Path.cwd()))
    importlib.invalidate_caches()
    with contextlib.redirect_stdout(io.StringIO()):
        return importlib.import_module("cppimport").imp(module)


def by_hand(kernel: Kernel, name: str, salt: int) -> Function:
    source = plain_cpp(kernel, name, salt, "const double* x, double* out")
    source = source.replace(f"double {name}(", f'extern "C" double {name}(')
    library = f"./{name}_{salt}.so"
    command = ["g++", *_BY_HAND.split(), "-x", "c++", "-", "-o", library]
    subprocess.run(command, input=source, text=True, check=True)
    function = getattr(ctypes.CDLL(library), name)
    function.restype, function.argtypes = ctypes.c_double, [ctypes.c_long] * 3
    return by_address(function)


def by_address(function: Function) -> Function:
    return lambda x, out, n: function(x.ctypes.data, out.ctypes.data, n)
