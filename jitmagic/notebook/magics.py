"""%%cppjit, %%cythonjit and %jitmagic. What they need is imported when they first run."""

import os
from types import TracebackType
from typing import TYPE_CHECKING, Any

import traitlets
from IPython.core.magic import (
    Magics,
    cell_magic,
    line_cell_magic,
    line_magic,
    magics_class,
    needs_local_scope,
    no_var_expand,
)

from ..errors import OptionError
from ..options import (
    SETTINGS,
    SPECS,
    Language,
    Options,
    resolve,
    specs_for,
    split_words,
    suggestion,
)
from ..reporting import Reporter
from .editing.unfinished import Unfinished
from .typed import TypedCells
lazy from .. import flagline
lazy from ..cli.main import run
lazy from ..definitions import Run
lazy from ..recipe import Recipe, clean_source
lazy from .namespace import Namespace
lazy from .presenting import run_and_present
lazy from .profiling import profile
lazy from .progress import NotebookReporter

if TYPE_CHECKING:
    from .namespace import Namespace

_Settings: Any = type(
    "JitMagicsSettings",
    (Magics,),
    {name: traitlets.Any(help=SPECS[name].help).tag(config=True) for name in SETTINGS},
)


@magics_class
class JitMagics(_Settings):  # type: ignore[misc]
    build_ahead = traitlets.Bool(True, help="Build a cell while it is being typed.").tag(
        config=True
    )

    def __init__(self, shell: Any) -> None:
        super().__init__(shell=shell)
        self.unfinished = Unfinished(self._defaults)
        self.typed = TypedCells()
        self._namespace: Namespace | None = None
        self._process = os.getpid()

    @line_cell_magic
    def cppjit(self, line: str, cell: str | None = None) -> None:
        """Compile C++, and put its functions and classes in the namespace. See %cppjit --help."""
        self._run("cpp", line, cell)

    @cell_magic
    def cythonjit(self, line: str, cell: str) -> object:
        """Compile Cython, and put its names in the namespace. See %%cythonjit --help."""
        try:
            return self._run("cython", line, cell)
        except Exception as error:
            error.__traceback__ = _from_the_cell(error.__traceback__) or error.__traceback__
            raise

    @no_var_expand
    @needs_local_scope
    @line_magic
    def jitmagic(self, line: str, local_ns: dict[str, Any]) -> None:
        """Run a command: profile, doctor, log, cache, warm or export. See %jitmagic --help."""
        command, statement = [*line.split(maxsplit=1), "", ""][:2]
        if command == "profile" and statement not in ("-h", "--help"):
            profile(self.shell, statement, local_ns)
        else:
            run(split_words(self.shell.var_expand(line, depth=2), "the magic's line"), "%jitmagic")

    def new_reporter(self, options: Options) -> Reporter:
        if not hasattr(self.shell, "kernel") or os.getpid() != self._process:
            return Reporter(options)
        return NotebookReporter(options)

    def _run(self, language: Language, line: str, cell: str | None) -> object:
        flags = flagline.parse(language, line)
        if flags is None:
            print(flagline.usage(language))
            return None
        options = self._defaults(language)
        if cell is None and not flags.get("header"):
            raise OptionError("%cppjit needs --header FILE or --help; for code, write %%cppjit")
        source, first_line = ("", 2) if cell is None else self.typed.body(f"{language}jit", cell)
        recipe = Recipe(language, clean_source(source), options.merged(flags, "--{}"), first_line)
        self.unfinished.note_run(self.typed.innermost, line, recipe)
        self._namespace = self._namespace or Namespace(self.shell)
        try:
            run = Run(recipe, self.typed.cell_id(cell or line), is_in_notebook=language == "cpp")
            return run_and_present(run, self.new_reporter(recipe.options), self._namespace)
        except KeyboardInterrupt as stop:
            stop._render_traceback_ = lambda: ["\x1b[31mKeyboardInterrupt\x1b[0m"]  # type: ignore[attr-defined]
            raise

    def _defaults(self, language: Language) -> Options:
        section = self.shell.config.get("JitMagics", {})
        for name in section.keys() - {*SETTINGS, "build_ahead"}:
            del section[name]  # there is no way to take it back with %config
            raise OptionError(f"JitMagics.{name} is not a setting{suggestion(name, SETTINGS)}")
        settings = {name: getattr(self, name) for name in specs_for(language) if name in SETTINGS}
        return resolve(language).merged(settings, "%config JitMagics.{}")


def _from_the_cell(frames: TracebackType | None) -> TracebackType | None:
    """What is left of a traceback without the frames of ours that ran the cell."""
    while frames and not frames.tb_frame.f_code.co_filename.startswith("<ipython-input-cython"):
        frames = frames.tb_next
    return frames
