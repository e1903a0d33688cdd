"""Other compilers, other C++ libraries and other systems."""

import os
import re
import shutil
import sys
import sysconfig
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import IS_GCC, ROOT, cli, command, cpp, cython, python, write

import jitmagic
from jitmagic.runtime.binding import devices

extra = pytest.mark.extra
needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
HAS_GPU = bool(shutil.which("nvidia-smi")) and command("nvidia-smi", check=False).returncode == 0
PACKAGE = ROOT / "jitmagic"


def test_the_doctor_sees_a_precompiled_header_in_use():
    assert "Precompiled headers: ok, in use" in cli("doctor").stdout


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ('case "$*" in *-header*) echo "x: error: no headers today"; exit 1;; esac', "no headers today"),
        ('case "$*" in *-header*) exec g++ "$@" -fno-exceptions -fexceptions -O0;; esac', "refused"),
    ],
)  # fmt: skip
def test_the_doctor_reports_one_that_fails(script, said):
    write("cxx", f'#!/bin/sh\n{script}\nexec g++ "$@"\n')
    os.chmod("cxx", 0o755)
    done = cli("doctor", check=False, CXX=os.path.abspath("cxx"), JITMAGIC_COMPILER="")
    assert re.search(f"(?s)C\\+\\+: ok.*Precompiled headers: not working.*{said}", done.stdout)
    assert done.returncode == 1


def test_one_file_knows_the_operating_systems():
    sources = (path for path in PACKAGE.rglob("*") if path.suffix in (".py", ".h", ".c", ".cpp"))
    pattern = r"sys\.platform|/proc/|__linux__|__APPLE__"
    knowing = {path.name for path in sources if re.search(pattern, path.read_text())}
    assert knowing == {"system.py", "system.h", "jitmagic_system.h"}


SAMPLE = """
    struct Shape { std::vector<double> sides; virtual double area() const { return sides[0]; } virtual ~Shape() = default; };
    std::map<std::string, int> count(const std::vector<std::string>& words) { return {{words[0], 1}}; }
    double apply(std::function<double(double)> f, double (*g)(double), jit::array<const double> x) { return f(g(x[0])); }
    std::shared_ptr<Shape> make(std::optional<double> side) { return std::make_shared<Shape>(); }"""


@extra
@pytest.mark.parametrize("target", ["aarch64-linux-gnu", "aarch64-macos", "x86_64-macos"])
def test_the_runtime_and_glue_compile_for(target):
    glue = cpp(SAMPLE).__jit_load__.product.built.glue
    prelude = f"#include <jit/prelude/{glue.tier}.h>\n"
    Path("cell.cpp").write_text(prelude + glue.text + glue.own)
    Path("shared.cpp").write_text(prelude + glue.shared)
    native, include = PACKAGE / "runtime/native", PACKAGE / "cpp/include"
    folders = [native, include, sysconfig.get_path("include"), np.get_include()]
    sources = [native / "runtime.c", "cell.cpp", "shared.cpp", include / "jit/glue/support.cpp"]
    if "macos" in target:  # NumPy's headers were set up for Linux
        write("here/endian.h", "#include <machine/endian.h>")
        folders.append("here")
    zig = sys.executable, "-m", "ziglang"
    for n, source in enumerate([*sources, include / "jit/program.cpp"]):
        driver = (
            ["cc"]
            if str(source).endswith(".c")
            else ["c++", "-std=c++20", "-DJIT_GLUE", "-DJIT_CHECKED"]
        )
        flags = "-O1", "-fPIC", "-w", "-fno-sanitize=undefined", *(f"-isystem{f}" for f in folders)
        command(*zig, *driver, "-target", target, *flags, "-c", source, "-o", f"{n}.o")
    command(
        *zig,
        "cc",
        "-target",
        target,
        "-shared",
        *["-undefined", "dynamic_lookup"] * ("macos" in target),
        "0.o",
        "-o",
        "runtime.so",
    )
    magic = b"\xcf\xfa\xed\xfe" if "macos" in target else b"\x7fELF"
    assert all(Path(name).read_bytes().startswith(magic) for name in ("1.o", "runtime.so"))


ABIS = ["_GLIBCXX_DEBUG", "_GLIBCXX_USE_CXX11_ABI=0"]


@pytest.mark.parametrize("macro", ABIS)
def test_a_cell_with_another_layout_of_the_library(macro):
    cell = cpp("""std::vector<std::string> twice(std::vector<std::string> v, const std::map<int, double>& m) {
        v.push_back(v.at(m.size())); return v; }""", define=[macro])  # fmt: skip
    assert cell.twice(["a"], {}) == ["a", "a"]
    with pytest.raises(IndexError):
        cell.twice([], {})


NANOBIND = """#include <nanobind/stl/string.h>
NB_MODULE(own, m) { m.def("shout", [](std::string s) { return s + "!"; }); }"""


@extra
@pytest.mark.parametrize("macro", [*ABIS, ""])
def test_nanobind_without_its_ready_made_backend(macro):
    done = python(f"""
        import sys, jitmagic
        if not {macro!r}: sys.modules["nanobind_backend"] = None
        print(jitmagic.compile_cpp({NANOBIND!r}, define=[{macro or "UNUSED"!r}]).shout("a"))""")
    assert done.stdout == "a!\n"


@extra
def test_an_extra_source_can_include_pybind11():
    write(
        "more.cpp",
        '#include <pybind11/pybind11.h>\nvoid more(pybind11::module_& m) { m.attr("k") = 7; }',
    )
    source = "#include <pybind11/pybind11.h>\nvoid more(pybind11::module_&);\nPYBIND11_MODULE(own, m) { more(m); }"
    assert cpp(source, src="more.cpp").k == 7


@extra
def test_cmake_keeps_a_targets_link_directories():
    write("libs/seven.c", "int seven(void) { return 7; }")
    command("cc", "-shared", "-fPIC", "libs/seven.c", "-o", "libs/libseven.so")
    write("lib/CMakeLists.txt", f"""
        cmake_minimum_required(VERSION 3.19)
        project(mine CXX)
        add_library(core INTERFACE)
        target_link_directories(core INTERFACE {os.path.abspath("libs")})
        target_link_libraries(core INTERFACE seven)""")  # fmt: skip
    assert cpp('extern "C" int seven();\nint f() { return seven(); }', cmake="lib").f() == 7


@extra
def test_export_takes_zlib_for_a_library_and_not_for_pythons_module():
    python("""
        import jitmagic
        from jitmagic.cli.main import run
        jitmagic.compile_cpp("#include <zlib.h>\\nconst char* v() { return zlibVersion(); }", pkg="zlib", name="packed")
        run(["export", "packed"], "jitmagic")""")
    assert "pkg_check_modules(zlib" in Path("packed/CMakeLists.txt").read_text()


@extra
@needs_nvcc
def test_a_cuda_source_goes_to_nvcc():
    write(
        "k.cu",
        '__global__ void k() {}\nextern "C" int launch() { k<<<1, 1>>>(); return __CUDACC__ + 6; }',
    )
    cell = cpp('extern "C" int launch();\nint f() { return launch(); }', src="k.cu")
    if HAS_GPU:
        assert cell.f() == 7
    else:
        with pytest.raises(RuntimeError, match="there is none"):
            cell.f()
    source = 'cdef extern from *:\n    "int launch(void);"\n    int launch()\nx = launch()'
    assert cython(source, src="k.cu").x == 7


@extra
@needs_nvcc
def test_a_cuda_program_whose_launch_failed_says_so(capsys):
    with pytest.raises(jitmagic.ProgramError):
        cpp("__global__ void k() {}\nint main() { k<<<1, 1000000>>>(); }")
    assert ("CUDA error" if HAS_GPU else "there is none") in capsys.readouterr().err


@extra
@needs_nvcc
def test_a_cuda_array_is_judged_by_its_gpu_and_its_strides():
    cell = cpp("long size(jit::device_array<float> x) { return x.size(); }", cuda=True)

    def array(gpu, strides):
        facts = {"shape": (3,), "typestr": "<f4", "data": (4096, False), "strides": strides}
        return SimpleNamespace(__cuda_array_interface__=facts, __dlpack_device__=lambda: (2, gpu))

    here = devices.current_gpu()
    with pytest.raises(TypeError, match=f"it is on GPU {here + 1}"):
        cell.size(array(here + 1, None))
    with pytest.raises(TypeError, match="contiguous"):
        cell.size(array(here, (8,)))
    if HAS_GPU:
        assert cell.size(array(here, (4,))) == 3
    else:  # the argument was taken
        with pytest.raises(RuntimeError, match="there is none"):
            cell.size(array(here, (4,)))


@pytest.mark.skipif(not IS_GCC, reason="the archive is GCC's")
def test_a_library_that_was_built_for_link_time_optimisation():
    write("seven.c", "int seven(void) { return 7; }")
    command("sh", "-c", "gcc -flto -fPIC -c seven.c && gcc-ar rcs libseven.a seven.o")
    source = 'extern "C" int seven();\nint f() { return seven(); }'
    assert (
        cpp(source, library_dir=".", lib="seven").f()
        == cpp(source, link_args="libseven.a").f()
        == 7
    )
