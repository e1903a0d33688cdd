"""One run of a compiler, as data."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from ..diagnostic import Diagnostic
from .flags import Flags
from .toolchain import Compiler


@dataclass(frozen=True)
class Unit:
    compiler: Compiler
    flags: Flags
    stage: str
    text: str = ""  # generated source, or else
    path: str = ""  # a file on disk
    prelude: str = ""  # a header to include first, precompiled when that is ready
    opening: str = ""  # or else the text's own first lines, to be precompiled in the same way
    sources: Mapping[str, str] = field(default_factory=dict)  # the user's text, by its #line name
    headers: Mapping[str, str] = field(default_factory=dict)  # generated files that it includes
    local: bool = True  # it may include files from the working folder
    reword: Callable[[Diagnostic], Diagnostic] | None = None  # takes generated names out
    silent: bool = False  # another run shows its warnings

    @property
    def library_folders(self) -> list[str]:
        return [*self.flags.system_dirs, *self.compiler.include_dirs]
