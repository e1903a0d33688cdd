"""Real processes on real folders: races, kills, damage and full disks."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from helpers import cli, compiled, cpp, environment, is_reader, python, unique, write

from jitmagic import JitError
from jitmagic.builder import process, upkeep
from jitmagic.builder.build import Build, Task
from jitmagic.builder.cache import Cache, read_entry
from jitmagic.options import Options
from jitmagic.reporting import Reporter, Silent


def answer():
    return f"{unique()}int f() {{ return 42; }}"


def running(code, **variables):
    command = [sys.executable, "-c", f"import jitmagic, os\n{code}"]
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env=environment(**variables)
    )


def entries(label):
    found = (read_entry(usage.path) for usage in upkeep.survey(Cache()))
    return [entry for entry in found if entry and entry.label == label]


def blob(name, size=0):
    def make(space):
        Path(space.output("data")).write_bytes(bytes(size))

    with Build(".", Silent()) as build:
        return build.get(Task("blob", name, {}, make))


def test_of_32_processes_one_compiles():
    code = (
        f"m = jitmagic.compile_cpp({answer()!r}, quiet=True); print(m.f(), m.__jit_load__.compiled)"
    )
    results = [child.communicate()[0] for child in [running(code) for _ in range(32)]]
    assert sorted(results) == ["42 False\n"] * 31 + ["42 True\n"]


def test_of_threads_one_compiles():
    cells = list(ThreadPoolExecutor(8).map(cpp, [answer()] * 8))
    assert ({cell.f() for cell in cells}, sum(map(compiled, cells))) == ({42}, 1)


def test_of_forked_children_one_compiles():
    done = python(f"""
        import jitmagic, multiprocessing
        jitmagic.compile_cpp({answer()!r})
        def build(source):
            cell = jitmagic.compile_cpp(source)
            return cell.f(), cell.__jit_load__.compiled
        with multiprocessing.get_context("fork").Pool(4) as pool:
            print(sorted(pool.map(build, [{answer()!r}] * 4)))
    """)
    assert done.stdout == f"{[(42, False)] * 3 + [(42, True)]}\n"


def test_waiting_is_shown_and_can_be_interrupted():
    started, finish = threading.Event(), threading.Event()
    task = Task("slow thing", unique(), {}, lambda space: (started.set(), finish.wait()))

    class Impatient(Reporter):
        def progress(self, progress):
            raise KeyboardInterrupt(progress.stage)

    holder = threading.Thread(target=Build(".", Silent()).get, args=(task,))
    holder.start()
    started.wait()
    with pytest.raises(KeyboardInterrupt, match="Waiting for another build of the same slow thing"):
        Build(".", Impatient(Options())).get(task)
    finish.set()
    holder.join()


@pytest.mark.parametrize("kills", [15, pytest.param(200, marks=pytest.mark.extra)])
def test_killing_the_builder(kills):
    done = python(f"""
        import jitmagic, os, random, signal, time, uuid
        def build(source):
            assert jitmagic.compile_cpp(source, quiet=True).f() == 42
        new = lambda: f"// {{uuid.uuid4()}}\\nint f() {{{{ return 42; }}}}"
        build(new())
        start = time.monotonic()
        build(new())
        duration, moments = time.monotonic() - start, random.Random(1)
        for _ in range({kills}):
            source = new()
            if not (child := os.fork()):
                build(source)
                os._exit(0)
            time.sleep(moments.uniform(0, 1.3 * duration))
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
            build(source)
            print(child)
        time.sleep(0.5)
        build(new())
    """)
    left = {name.split("@")[1] for name in os.listdir(f"{Cache().root}/work")}
    assert len(done.stdout.split()) == kills and left.isdisjoint(done.stdout.split())


@pytest.mark.parametrize("turn", [0, *(pytest.param(n, marks=pytest.mark.extra) for n in (1, 2))])
def test_damage_to_any_file_is_a_miss(tmp_path, monkeypatch, turn):
    cell = (
        f"jitmagic.compile_cpp({answer()!r}).f(), jitmagic.compile_cython('def f(): return 42').f()"
    )
    monkeypatch.setenv("JITMAGIC_CACHE_DIR", str(tmp_path / "cache"))
    python(f"""
        import jitmagic
        from jitmagic.builder import background
        jitmagic.compile_cython("x = 1"), jitmagic.compile_cpp("int f() {{ return 0; }}")
        background.wait()
        {cell}
    """)
    monkeypatch.setenv("JITMAGIC_CACHE_SIZE", "255M")
    harms = [
        lambda path: os.truncate(path, path.stat().st_size // 2),
        lambda path: path.write_bytes(path.read_bytes()[:-40] + b"\1" * 40),
        Path.unlink,
    ]
    assert entries("precompiled header") and entries("Cython's shared module")
    found = sorted(
        filter(None, (read_entry(u.path) for u in upkeep.survey(Cache()))), key=lambda e: e.label
    )
    for index, entry in enumerate(found, turn):
        harms[index % 3](max(Path(entry.path).iterdir(), key=lambda path: path.stat().st_size))
    assert python(f"import jitmagic; print({cell})").stdout == "42 42\n"


@pytest.mark.parametrize("fails", [True, False])
def test_locks_that_fail_or_exclude_nobody(monkeypatch, fails):
    def flock(*arguments):
        if fails:
            raise OSError(37, "No locks available")

    monkeypatch.setattr("fcntl.flock", flock)
    assert [cell.f() for cell in ThreadPoolExecutor(4).map(cpp, [answer()] * 4)] == [42] * 4


def test_clearing_the_cache_under_builds(empty_cache):
    first = cpp(answer())
    child = running(
        "for n in range(4): print(jitmagic.compile_cpp('int f() { return %d; }' % n, quiet=True).f())"
    )
    for _ in range(2):
        time.sleep(0.4)
        shutil.rmtree(empty_cache, ignore_errors=True)
    while child.poll() is None:
        upkeep.prune(Cache(), -1)
        time.sleep(0.05)
    assert (child.communicate()[0].split(), first.f()) == (["0", "1", "2", "3"], 42)


def test_a_full_disk(empty_cache):
    write("full", """\
        #!/bin/sh
        case "$*" in *cell.cpp*) echo "cc1plus: fatal error: writing: No space left on device"; exit 1;; esac
        exec g++ "$@"
    """)  # fmt: skip
    os.chmod("full", 0o755)
    with pytest.raises(JitError, match="is full. Free some space"):
        cpp("int x;", compiler="./full")
    with pytest.raises(JitError, match="is full"), Build(".", Silent()) as build:
        build.get(Task("blob", "", {}, lambda space: Path("/dev/full").write_text("x")))
    assert entries("C++ cell") == entries("blob") == os.listdir(f"{Cache().root}/work") == []


def test_a_read_only_cache_serves_hits_and_builds_elsewhere(empty_cache, tmp_path, monkeypatch):
    old = blob("old")
    access = os.access  # root may write whatever the permissions say
    monkeypatch.setattr(
        os, "access", lambda path, mode: access(path, mode) and str(empty_cache) not in str(path)
    )
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert blob("old").path == old.path
    assert blob("new").path.startswith(f"{tmp_path}/jitmagic-{os.getuid()}/")


def test_a_cache_that_anyone_can_write_to_is_refused(empty_cache):
    assert (
        Path(Cache().root) / "CACHEDIR.TAG"
    ).exists() and empty_cache.stat().st_mode & 0o077 == 0
    empty_cache.chmod(0o777)
    with pytest.raises(JitError, match="every user can write"):
        cpp("int x;")


def test_the_cap_drops_what_was_used_longest_ago_and_only_our_own(empty_cache, monkeypatch):
    write(empty_cache / "thesis.tex", "years of work")
    monkeypatch.setenv("JITMAGIC_CACHE_SIZE", "3.5M")
    first, second, third = (blob(name, 2**20) for name in "abc")
    time.sleep(0.02)
    blob("a"), blob("d", 2**20)
    assert [os.path.exists(entry.path) for entry in (first, second, third)] == [True, False, True]
    assert "3 entries" in cli("cache").stdout and cli("cache", "list").stdout.count("blob") == 3
    assert "0 entries" in cli("cache", "clear").stdout
    assert sorted(os.listdir(empty_cache)) == ["jitmagic-v1", "thesis.tex"]


def test_a_hit_does_not_look_at_other_entries(empty_cache, monkeypatch):
    blob("other"), blob("wanted")
    listed, listdir = [], os.listdir
    monkeypatch.setattr(os, "listdir", lambda path: listed.append(path) or listdir(path))
    assert [str(Path(blob("wanted").path).parent)] == listed


def test_jobs_follow_the_container_and_max_jobs(monkeypatch):
    write("cgroup/cpu.max", "150000 100000")
    write("cgroup/memory.max", str(3 * 2**30))
    assert process.container_limits("cgroup") == [2, 3]
    monkeypatch.setenv("MAX_JOBS", "7")
    assert process.job_count() == 7


@pytest.mark.parametrize("name", ["MAX_JOBS", "JITMAGIC_CACHE_SIZE"])
def test_a_bad_setting_is_named(monkeypatch, name):
    monkeypatch.setenv(name, "lots")
    with pytest.raises(JitError, match=name):
        cpp(answer())


def test_background_work_ends_with_its_parent(tmp_path):
    child = running(
        "jitmagic.compile_cpp('int f() { std::cout << 1; return 1; }', quiet=True)\n"
        "print(flush=True); import time; time.sleep(60)",
        JITMAGIC_CACHE_DIR=tmp_path / "cache",
    )
    child.stdout.readline()
    time.sleep(0.5)
    helpers = psutil.Process(child.pid).children(recursive=True)
    assert {helper.nice() for helper in helpers if not is_reader(helper)} == {19}
    assert any(map(is_reader, helpers))
    child.send_signal(signal.SIGKILL)
    child.communicate()
    alive = psutil.wait_procs(helpers, 20)[1]
    assert [helper for helper in alive if helper.status() != "zombie"] == []
