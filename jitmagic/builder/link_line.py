"""The command that a compiler's driver would give the linker. That alone is a third quicker."""

import functools
import re
import shlex
from collections.abc import Sequence

from .build import Task, Workspace
from .toolchain import Compiler

_OUTPUT, _OBJECTS = "linked.out", "objects.o"
# With these, the driver has more to do than to start its usual linker. A user's own library may
# have been built for link-time optimisation.
_NEEDS_THE_DRIVER = re.compile(r"-(fuse-ld|flto|fprofile|B|-ld-path|L)|.*\.[ao]$")


def link_command(
    space: Workspace, compiler: Compiler, objects: Sequence[str], flags: Sequence[str], output: str
) -> list[str]:
    is_special = any(map(_NEEDS_THE_DRIVER.match, flags))
    if compiler.linker and not is_special:
        ask = functools.partial(_ask_driver, compiler, flags)
        key = compiler.key() | {"the driver": shlex.join(compiler.command)}
        if words := space.need(Task("link line", shlex.join(flags), key, ask)).value:
            given = {_OBJECTS: objects, _OUTPUT: [output]}
            return [part for word in words for part in given.get(word, [word])]
    is_chosen = any(flag.startswith(("-fuse-ld", "-flto")) for flag in flags)
    choice = () if is_chosen else compiler.linker_flags
    return [*compiler.command, *choice, *objects, *flags, "-o", output]


def _ask_driver(compiler: Compiler, flags: Sequence[str], space: Workspace) -> list[str]:
    """Nothing, unless it would run just the linker."""
    objects = space.write(_OBJECTS, "")
    no_plugin = ["-fno-use-linker-plugin"] * (compiler.family == "gcc")
    command = [
        *compiler.command,
        *compiler.linker_flags,
        *no_plugin,
        objects,
        *flags,
        "-o",
        _OUTPUT,
    ]
    status, said = space.run("Inspecting the compiler", [*command, "-###"])
    lines = said.replace("\\$", "$").split("\n")  # shlex would keep that backslash
    steps = [shlex.split(line) for line in lines if line.startswith(" ")]
    if status or len(steps) != 1 or objects not in steps[0]:
        return []
    words = (_OBJECTS if word == objects else word for word in steps[0][1:])
    return [compiler.linker, *(word for word in words if not word.startswith("-fuse-ld"))]
