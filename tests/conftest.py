import os
import sys

import filelock
import pytest
from helpers import Kernel, python
from hypothesis import settings

# Under AddressSanitizer, the compilers that tests start have no need of it.
os.environ.pop("LD_PRELOAD", None)
settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")

# Background builds starve while tests keep every core busy, so the common ones are done first.
WARM_UP = """
import jitmagic
from jitmagic.builder import background

for body in "", "std::vector<int> v;", "std::map<int, int> m;", "std::string s;", "std::cout << 1;", "std::bitset<1> b;":
    jitmagic.compile_cpp(f"void f() {{ {body} }}", quiet=True)
jitmagic.compile_cython("x = 1", quiet=True)
background.wait()
"""


@pytest.fixture(scope="session", autouse=True)
def shared_cache(tmp_path_factory, worker_id):
    base = tmp_path_factory.getbasetemp()
    base = base if worker_id == "master" else base.parent
    cache = os.environ.get("TEST_CACHE_DIR") or str(base / "cache")
    os.environ["JITMAGIC_CACHE_DIR"] = cache
    os.environ["IPYTHONDIR"] = str(base / "ipython")
    os.environ["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    with filelock.FileLock(base / "warm.lock"):
        python(WARM_UP, JITMAGIC_COMPILE_ARGS="")
    return cache


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    """Too small for background builds, which would only compete with the test."""
    monkeypatch.setenv("JITMAGIC_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("JITMAGIC_CACHE_SIZE", "200M")
    return tmp_path / "cache"


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    with Kernel(tmp_path_factory.mktemp("kernel")) as running:
        yield running
