"""Optional libraries and compilers. .ci/run installs them all."""

import os
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import command, compiled, cpp, cython, python, write
from scipy import sparse

import jitmagic
from jitmagic.builder import flags
from jitmagic.builder.toolchain import Compiler
from jitmagic.runtime.system import MACOS

extra = pytest.mark.extra
needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
HAS_GPU = bool(shutil.which("nvidia-smi")) and command("nvidia-smi", check=False).returncode == 0
needs_gpu = pytest.mark.skipif(not HAS_GPU, reason="needs a GPU")


def test_macos_flags():
    clang = Compiler(("clang++",), "c++", "clang", "", "", (), (), (), "")
    threads = flags.openmp(clang, MACOS)
    assert threads.code == ("-Xpreprocessor", "-fopenmp") and "-lomp" in threads.link
    assert flags.shared_library(MACOS) == ["-bundle", "-undefined", "dynamic_lookup"]


def test_a_python_package_with_headers():
    source = "#include <numpy/npy_common.h>\nconst int K = NPY_SIZEOF_DOUBLE;"
    assert cpp(source, pkg="numpy").K == 8


def test_an_unknown_package_says_what_to_install():
    with pytest.raises(jitmagic.ToolchainError, match="--pkg nosuch .*[iI]nstall"):
        cpp("int x;", pkg="nosuch")


@extra
def test_pkg_config():
    header = "gsl/gsl_sf_gamma.h"
    assert (
        cpp(f"#include <{header}>\ndouble f() {{ return gsl_sf_fact(5); }}", pkg="gsl").f() == 120
    )
    source = f'cdef extern from "{header}":\n    double gsl_sf_fact(unsigned)\nx = gsl_sf_fact(5)'
    assert cython(source, pkg="gsl").x == 120


@extra
def test_no_write_to_a_sparse_matrix_is_lost():
    cell = cpp("""
        #include <Eigen/Sparse>
        using Csr = Eigen::SparseMatrix<double, Eigen::RowMajor>;
        struct Holder { Csr a; };
        void both(Csr& a, Csr& b) { a.coeffRef(0, 0) += 1; b.coeffRef(1, 1) += 1; }
        void mix(Csr& a, jit::array<double> d) { a.coeffRef(0, 0) += 1; d[1] += 10; }
        void mapped(Csr& a, Eigen::Map<Csr> b) { a.coeffRef(0, 0) += 1; b.coeffs() *= 2; }
    """)
    a = sparse.csr_array([[1.0, 2], [0, 3]])
    cell.both(a, a)
    cell.both(a.T, a.copy())
    assert a.diagonal().tolist() == [3, 4]
    for function, other in (cell.both, a.T), (cell.mix, a.data), (cell.mapped, a):
        with pytest.raises(ValueError, match="overlap"):
            function(a, other)
    holder = cell.Holder(a)
    for place in (0, 0), (1, 0):
        with pytest.raises(ValueError, match="read-only"):
            holder.a[place] = 6
    with pytest.raises(TypeError, match="writable"):
        cell.both(holder.a, a)
    assert cell.Holder(holder.a).a.diagonal().tolist() == [3, 4]


@extra
def test_eigen_takes_slices_and_sparse_matrices():
    cell = cpp("""
        #include <Eigen/Sparse>
        using namespace Eigen;
        using Csr = SparseMatrix<double, RowMajor>;
        size_t bump(Ref<MatrixXd> m) { m.array() += 1; return size_t(m.data()); }
        size_t spaced(Ref<VectorXd, 0, InnerStride<>> v) { v[1] = 9; return size_t(v.data()); }
        double corner(Ref<const MatrixXd> m) { return m(1, 0); }
        SparseMatrix<double> squared(const SparseMatrix<double>& a) { return a * a; }
        void scale(Map<Csr> a) { a.coeffs() *= 2; }
        size_t values_of(Map<const Csr> a) { return size_t(a.valuePtr()); }
        void insert(SparseMatrix<double>& a) { a.coeffRef(1, 0) = 7; }
        struct Plain { const double* values; const int* columns; double first() { return values[0] + columns[1]; } };
    """)
    grid = np.zeros((4, 4), order="F")
    assert (
        cell.bump(grid[1:3, 1:3]) == grid[1:, 1:].ctypes.data
        and cell.spaced(grid[0]) == grid.ctypes.data
    )
    cell.bump(grid.T[::2])
    assert (
        grid[:2].tolist() == [[1, 9, 1, 0], [1, 1, 2, 0]]
        and cell.corner(grid.T) == cell.corner(grid[0:1].T[::1]) == 9
    )
    dense = np.array([[1.0, 2], [0, 3]])
    for make in (
        sparse.csr_array,
        sparse.csc_matrix,
        sparse.coo_array,
        lambda a: sparse.csr_array(a.astype(int)),
    ):
        assert (cell.squared(make(dense)).toarray() == dense @ dense).all()
    repeated = sparse.csr_array(([1.0, 1, 1], [1, 0, 1], [0, 3, 3]), (2, 2))
    assert cell.squared(repeated).toarray().tolist() == [[1, 2], [0, 0]]
    matrix = sparse.csr_array(dense)
    assert cell.values_of(matrix) == matrix.data.ctypes.data
    cell.scale(matrix), cell.insert(matrix)
    assert matrix.toarray().tolist() == [[2, 4], [7, 6]]
    with pytest.raises(TypeError, match="csr format"):
        cell.scale(matrix.tocsc())
    plain = cell.Plain(matrix.data.copy(), matrix.indices.copy())
    np.zeros(4), np.zeros(4, "i4")
    assert plain.first() == 3


@extra
def test_eigen():
    cell = cpp("""
        #include <Eigen/Dense>
        using namespace Eigen;
        VectorXd times(const MatrixXd& a, const VectorXd& b) { return a * b; }
        Matrix2d turned(Matrix2d a) { return a.transpose(); }
        void negate(Ref<MatrixXd> a) { a = -a; }
        void by_rows(Ref<Matrix<double, Dynamic, Dynamic, RowMajor>> a) { a(0, 1) = 9; }
        double corner(const Ref<const MatrixXd>& a) { return a(0, 1); }
        void clear(VectorXd& v) { v.setZero(); }
    """)
    a, v = np.array([[1.0, 2], [3, 4]]), np.ones(2)
    assert (cell.times(a, [1, 0]).tolist(), cell.corner(a)) == ([1, 3], 2)
    assert (cell.turned(a) == a.T).all()
    with pytest.raises(TypeError, match="argument 'a'"):
        cell.turned(np.eye(3))
    cell.negate(a.T), cell.by_rows(a), cell.clear(v)
    assert (a.tolist(), v.tolist()) == ([[-1, 9], [-3, -4]], [0, 0])


@extra
def test_a_pybind11_module_can_be_edited_and_run_again():
    done = python("""
        import jitmagic
        source = '''#include <pybind11/pybind11.h>
        struct Pet { int legs() { return %d; } };
        PYBIND11_MODULE(pets, m) { pybind11::class_<Pet>(m, "Pet").def(pybind11::init<>()).def("legs", &Pet::legs); }'''
        pets = [jitmagic.compile_cpp(source % n, quiet=True).Pet() for n in (4, 2, 4)]
        print([pet.legs() for pet in pets])
    """)
    assert (done.stdout, done.stderr) == ("[4, 2, 4]\n", "")


@extra
def test_torch_and_jax_arrays():
    python("""
        import jax.numpy as jnp, jitmagic, pytest, torch
        cell = jitmagic.compile_cpp('''
            size_t address(jit::array<const float> x) { return size_t(x.data()); }
            void fill(jit::array<float> x) { x[0] = 7; }''')
        tensor, tracked, fixed = torch.zeros(2), torch.zeros(2, requires_grad=True), jnp.zeros(2)
        assert cell.address(tracked) == tracked.data_ptr()
        assert cell.address(fixed) == fixed.unsafe_buffer_pointer()
        cell.fill(tensor)
        assert tensor[0] == 7
        for refused, reason in (tracked, "gradients"), (fixed, "read-only"):
            with pytest.raises(TypeError, match=reason):
                cell.fill(refused)
    """)


@extra
def test_torch_tensors():
    python("""
        import jitmagic, torch
        source = "torch::Tensor square(const torch::Tensor& x) { return x * x; }"
        x = torch.tensor([3.0], requires_grad=True)
        jitmagic.compile_cpp(source, pkg="torch").square(x).backward()
        assert x.grad == 6
    """)


@extra
def test_numba_calls_a_cfunc():
    import numba

    triple = jitmagic.cfunc(cpp("double triple(double x) { return 3 * x; }").triple)
    assert numba.njit(lambda x: triple(x) + 1)(2.0) == 7


@extra
@pytest.mark.parametrize("kind", ["STATIC", "SHARED"])
def test_a_cmake_project(kind):
    write("my lib/CMakeLists.txt", f"""
        cmake_minimum_required(VERSION 3.19)
        project(mine CXX)
        add_library(core {kind} core.cpp)
        target_include_directories(core PUBLIC include)
        target_compile_definitions(core PUBLIC SCALE=10)
    """)  # fmt: skip
    write("my lib/include/core.h", "int core();")
    source = "#include <core.h>\nint f() { return SCALE * core(); }"
    for value in 1, 2:
        write("my lib/core.cpp", f"int core() {{ return {value}; }}")
        assert cpp(source, cmake="my lib:core").f() == 10 * value
    assert not compiled(cpp(source, cmake="my lib:core"))
    assert sorted(os.listdir("my lib")) == ["CMakeLists.txt", "core.cpp", "include"]
    write("my lib/core.cpp", "int core() { return oops; }")
    with pytest.raises(jitmagic.CompileError, match="core.cpp, line 1: .*oops"):
        cpp(source, cmake="my lib")


@extra
def test_ccache_as_a_wrapper(monkeypatch):
    monkeypatch.setenv("CXX", "ccache g++")
    monkeypatch.delenv("JITMAGIC_COMPILER", raising=False)
    assert cpp("int f() { return 1; }").f() == 1


@extra
def test_zig_with_no_system_compiler():
    done = python(
        """
        import jitmagic, pytest
        cell = jitmagic.compile_cpp('''
            struct P { std::vector<int> v; };
            int f(P p) { std::cout << "a"; printf("b"); return p.v.at(1); }
            int crash(int n) { return 1 / n; }''')
        print(cell.f(cell.P([1, 2])), jitmagic.compile_cython("def f(): return 3").f())
        pytest.raises(IndexError, cell.f, cell.P())
        pytest.raises(jitmagic.CrashError, cell.crash, 0)
        """,
        PATH="/nowhere", JITMAGIC_COMPILER="", CXX="", CC="",
    )  # fmt: skip
    assert done.stdout == "ab2 3\nab" and "Compiling" in done.stderr


KERNEL = """
    __global__ void add(jit::device_array<float> x, float k) {
        if (threadIdx.x < x.size()) x[threadIdx.x] += k;
    }
    void launch(jit::device_array<float> x, int threads) { add<<<1, threads>>>(x, 1); }
    int on_host() { return 1; }
"""


@extra
@needs_nvcc
def test_cuda_compiles_anywhere():
    cell = cpp(KERNEL)
    assert cell.__all__ == ["launch", "on_host"]
    with pytest.raises(TypeError, match="not in GPU memory"):
        cell.launch(np.zeros(2, "f4"), 2)
    if not HAS_GPU:
        with pytest.raises(RuntimeError, match="there is none"):
            cell.on_host()
    with pytest.raises(jitmagic.CompileError, match="line 2: .*oops"):
        cpp("__global__ void k() {\n oops(); }")


@extra
@needs_gpu
def test_cuda_with_torch():
    import torch

    cell = cpp(KERNEL)
    with torch.cuda.stream(torch.cuda.Stream()):
        x = torch.ones(4, device="cuda") * 2
        cell.launch(x, 4)
        assert x.tolist() == [3] * 4
    with pytest.raises(RuntimeError, match="CUDA error"):
        cell.launch(x, 10**6)
    cell.launch(x[1:3], 4)
    assert x.tolist() == [3, 4, 4, 3]


@extra
@needs_gpu
def test_cuda_with_cupy():
    import cupy

    cell, x = cpp(KERNEL), cupy.zeros(4, "f4")
    strided = SimpleNamespace(
        __cuda_array_interface__=x.__cuda_array_interface__ | {"strides": (4,)}
    )
    for given in x, strided, x[:0]:
        cell.launch(given, 4)
    assert x.tolist() == [2] * 4
    for given, reason in (x[::2], "contiguous"), (x.astype("f8"), "dtype is float64"):
        with pytest.raises(TypeError, match=reason):
            cell.launch(given, 4)


@extra
@needs_gpu
def test_the_host_code_of_a_cuda_cell_is_guarded(capsys):
    cell = cpp(KERNEL + """
        int at(int i) { return std::vector<int>(2)[i]; }
        int null() { return *(volatile int*)8; }
        double total(int n) {
            double* x;
            cudaMallocManaged(&x, sizeof *x);
            *x = n;
            double seen = *x;
            return cudaFree(x), seen;
        }""")  # fmt: skip
    with pytest.raises(IndexError, match="index 2"):
        cell.at(2)
    with pytest.raises(jitmagic.CrashError, match="null pointer"):
        cell.null()
    assert cell.total(3) == 3
    cpp(r"""
        #include <cstdio>
        __global__ void say() { printf("%d\n", 6 * 7); }
        int main() { say<<<1, 1>>>(); return cudaDeviceSynchronize(); }""")
    assert capsys.readouterr().out == "42\n"
