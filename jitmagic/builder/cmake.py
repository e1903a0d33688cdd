"""--cmake: builds a local project in a folder that is kept, and caches its libraries."""

import functools
import glob
import json
import os
import re
import shlex
import shutil
from dataclasses import replace
from typing import Any

lazy import filelock

from ..diagnostic import Diagnostic
from ..errors import OptionError, ToolchainError, compile_error
from ..options import Options
from . import advice, process
from .build import Build, Task, Workspace
from .cache import Entry, lease, release
from .flags import Flags, library_folder
from .inputs import digest_text
from .messages import Parser, Sources
from .toolchain import Compiler, find_compiler, native_flags

_PROBE = os.path.join(os.path.dirname(__file__), "probe.cmake")


def project_entry(build: Build, argument: str, options: Options) -> Entry[Flags]:
    directory, _, target = argument.partition(":")
    source = os.path.normpath(os.path.join(build.folder, directory))
    if not os.path.isfile(os.path.join(source, "CMakeLists.txt")):
        raise OptionError(f"--cmake {argument}: there is no CMakeLists.txt in {source}")
    compilers = [find_compiler(build, dialect, options.compiler) for dialect in ("c", "c++")]
    settings = [
        f"-DCMAKE_BUILD_TYPE={'Debug' if options.debug else 'Release'}",
        f"-DJITMAGIC_TARGET={target}",
        *(word for compiler in compilers for word in _compiler_settings(compiler, options)),
    ]
    subject = digest_text("CMake folder", source, *settings, *(c.identity for c in compilers))
    tree = os.path.join(build.cache.root, "entries", subject, "folder.0")
    files = _project_files(build, source)
    key = compilers[1].key() | {"settings": subject, "the project's files": "\n".join(files)}
    make = functools.partial(_make, source, tree, settings, files)
    # Generated headers live in the build folder, so the entry is of no use without it.
    forced = options.force or not os.path.isdir(tree)
    return build.get(Task(f"CMake project {directory}", source, key, make, forced))


def entry_flags(entry: Entry[Flags]) -> Flags:
    link = [word.replace("$ENTRY", entry.path) for word in entry.value.link]
    return replace(entry.value, link=(*library_folder(entry.path), *link))


def _compiler_settings(compiler: Compiler, options: Options) -> list[str]:
    language = "C" if compiler.dialect == "c" else "CXX"
    release_flags = ["-O3", "-ffp-contract=off", *([] if options.portable else native_flags())]
    return [
        f"-DCMAKE_{language}_COMPILER={';'.join(compiler.command)}",
        f"-DCMAKE_{language}_FLAGS_RELEASE={' '.join(release_flags)}",
    ]


def _project_files(build: Build, source: str) -> list[str]:
    found = []
    for folder, subfolders, names in os.walk(source):
        if "CMakeCache.txt" in names or build.cache.holds(f"{folder}/"):
            subfolders.clear()
            continue
        subfolders[:] = sorted(
            name for name in subfolders if not name.startswith((".", "__pycache"))
        )
        found += [f"{folder}/{name}" for name in sorted(names) if not name.endswith(".ipynb")]
    return [path for path in found if os.path.isfile(path)]


def _make(source: str, tree: str, settings: list[str], files: list[str], space: Workspace) -> Flags:
    program = shutil.which("cmake")
    if program is None:
        raise ToolchainError(f"cmake is missing. {advice.install('cmake')}")
    queries = os.path.join(tree, ".cmake/api/v1/query")
    os.makedirs(queries, exist_ok=True)
    descriptor = lease(tree)
    try:
        with filelock.FileLock(os.path.join(tree, "jitmagic.lock")):
            open(os.path.join(queries, "codemodel-v2"), "w").close()
            space.depend_on(files)
            digests = {path: space.inputs.files[path][0] for path in files}
            generator = ["-G", "Ninja"] if shutil.which("ninja") else []
            fresh = not os.path.exists(os.path.join(tree, "CMakeCache.txt"))
            _run(space, "Configuring with CMake", source, [
                program, "-S", source, "-B", tree, *(generator if fresh else ()), *settings,
                "-DCMAKE_POSITION_INDEPENDENT_CODE=ON", f"-DCMAKE_PROJECT_INCLUDE={_PROBE}",
                f"-DJITMAGIC_VERSION={os.urandom(6).hex()}", "--no-warn-unused-cli",
            ])  # fmt: skip
            clean = ["--clean-first"] if _times_mislead(tree, digests) else []
            _run(space, "Building with CMake", source, [
                program, "--build", tree, "--target", "jitmagic_probe", *clean,
                "--parallel", str(process.job_count()),
            ])  # fmt: skip
            with open(os.path.join(tree, "digests.json"), "w") as file:
                json.dump(digests, file)
            os.utime(tree)
            return _collect(space, tree)
    finally:
        if descriptor is not None:
            release(descriptor)


def _times_mislead(tree: str, digests: dict[str, str]) -> bool:
    """Make and Ninja go by modification times, and would miss a change that kept an old one."""
    record = os.path.join(tree, "digests.json")
    if not os.path.exists(record):
        return False
    with open(record) as file:
        earlier = json.load(file)
    changed = [path for path, digest in digests.items() if earlier.get(path, digest) != digest]
    return any(os.path.getmtime(path) <= os.path.getmtime(record) for path in changed)


def _run(space: Workspace, stage: str, source: str, command: list[str]) -> None:
    errors: list[Diagnostic] = []

    def take(diagnostic: Diagnostic) -> None:
        if diagnostic.severity == "error" and diagnostic.line:
            errors.append(diagnostic)
        elif diagnostic.source:
            space.show(diagnostic)

    parser = Parser(Sources({}, lambda path: path.startswith(source), source), take)

    def feed(line: str) -> None:
        if match := re.match(r"\[(\d+)/(\d+)\]", line):
            space.monitor.plan(int(match[2]) - int(match[1]) + 2, done=1)
        parser.feed(line)

    status, output = space.run(stage, command, feed, parser.pause)
    parser.flush()
    if status:
        tail = "\n".join(line for line in output.split("\n") if not line.startswith("-- "))[-2000:]
        raise compile_error(errors or [Diagnostic("error", f"CMake failed:\n{tail}")])


def _collect(space: Workspace, tree: str) -> Flags:
    replies = glob.glob(f"{glob.escape(tree)}/.cmake/api/v1/reply/target-jitmagic_probe-*.json")
    with open(max(replies, key=os.path.getmtime), encoding="utf-8") as file:
        probe: Any = json.load(file)
    group = probe["compileGroups"][0]
    link = []
    for fragment in probe["link"].get("commandFragments", ()):
        role, words = fragment["role"], shlex.split(fragment["fragment"])
        for word in words if role in ("libraries", "libraryPath") else ():
            path = os.path.join(tree, word)
            if word.startswith("-L"):
                link += library_folder(word[2:])
            elif path.startswith(tree) and os.path.isfile(path):
                (shutil.move if ".so" in word else shutil.copy)(path, space.outputs)
                link.append(f"$ENTRY/{os.path.basename(word)}")
            elif tree not in word:
                link.append(word)
    return Flags(
        defines=tuple(item["define"] for item in group.get("defines", ())),
        include_dirs=tuple(item["path"] for item in group.get("includes", ())),
        link=tuple(link),
    )
