"""--pgo: runs an instrumented build of the cell once, for a profile to optimise with."""

import glob
import os
import re
import shutil
from collections.abc import Callable

from .. import support
from ..builder.build import Workspace
from ..builder.flags import Flags
from ..errors import ToolchainError
from ..project import Project
from ..runtime import loader
from . import running, shared

# The profile is written at exit otherwise, and the function that writes it is hidden.
_WRITER = """
void {0}(void);
__attribute__((visibility("default"))) void jitmagic_write_profile(void) {{ {0}(); }}
"""


def train(
    space: Workspace,
    project: Project,
    name: str,
    shares: bool,
    build_cell: Callable[[Flags, str], None],
) -> Flags:
    """The flags that use the profile. `name` is the module's."""
    compiler, folder = project.compiler, space.file("profile")
    is_gcc = compiler.family == "gcc"
    merger = "" if is_gcc else _merger(project)
    generate = f"-fprofile-generate={folder}"
    writer = space.write(
        "writer.c", _WRITER.format("__gcov_dump" if is_gcc else "__llvm_profile_dump")
    )
    link = (generate, "-fPIC", "-x", "c", writer, "-x", "none")
    build_cell(Flags(code=(generate,), link=link), space.file("training.so"))
    with open(space.file("training.so"), "rb") as file:
        binary = file.read()

    def run_cell() -> None:
        support.prepare(space.build, compiler, binary)
        if shares:
            shared.load(space.build, compiler)
        opened = loader.open_cell(space.path, binary)
        try:
            running.execute(project.recipe, opened.create_module(name), f"_pgo_{name}")
        finally:
            opened.library.jitmagic_write_profile()

    with space.build.monitor.step("Running the cell for a profile"):
        space.build.monitor.on_asking_thread(run_cell)
    if is_gcc:
        return Flags(code=(f"-fprofile-use={folder}", "-fprofile-correction"))
    merged = space.file("profile.data")
    raw = glob.glob(f"{glob.escape(folder)}/*.profraw")
    status, output = space.run("Merging the profile", [merger, "merge", "-o", merged, *raw])
    if status:
        raise ToolchainError(f"llvm-profdata failed:\n{output}")
    return Flags(code=(f"-fprofile-use={merged}",))


def _merger(project: Project) -> str:
    major = re.search(r"\d+", project.compiler.version)
    beside = os.path.dirname(os.path.realpath(project.compiler.command[-1]))
    names = [
        f"{beside}/llvm-profdata",
        f"llvm-profdata-{major[0] if major else ''}",
        "llvm-profdata",
    ]
    if project.compiler.family == "clang" and (
        found := next(filter(None, map(shutil.which, names)), None)
    ):
        return found
    raise ToolchainError("--pgo needs GCC, or Clang with llvm-profdata (the package llvm)")
