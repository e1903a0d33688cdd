"""Reads a command line, and runs the command."""

import argparse
import sys
from collections.abc import Sequence
from typing import NoReturn

from .. import __version__
from ..errors import JitError, OptionError
lazy from ..builder.cache import Cache
lazy from ..builder.log import last_log
lazy from .cache import cache
lazy from .doctor import doctor
lazy from .export.command import export
lazy from .warm import warm


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise OptionError(f"{message}\n{self.format_usage().strip()}")


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        run(sys.argv[1:] if arguments is None else arguments, "jitmagic")
    except JitError as error:
        print(f"jitmagic: {error}", file=sys.stderr)
        return 2 if isinstance(error, OptionError) else 1
    except KeyboardInterrupt:
        return 130
    return 0


def run(arguments: Sequence[str], program: str) -> None:
    try:
        given = _parser(program).parse_args(arguments or ["--help"])
    except SystemExit:  # after --help or --version
        return
    if given.command == "doctor":
        doctor()
    elif given.command == "profile":
        raise OptionError("profile runs in IPython, as in: %jitmagic profile total(x)")
    elif given.command == "log":
        print(last_log(Cache()))
    elif given.command == "cache":
        cache(given.action)
    elif given.command == "warm":
        warm(given.notebooks)
    else:
        export(given.name, given.notebook, given.output, given.version, given.wheel, given.force)


def _parser(program: str) -> argparse.ArgumentParser:
    parser = _Parser(prog=program.replace("%", ""), description="C++ and Cython cells for IPython.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    profile = commands.add_parser("profile", help="run a statement, and show each line's share")
    profile.add_argument("statement", nargs="*", metavar="STATEMENT")
    commands.add_parser("doctor", help="build a probe in each language, and say what is missing")
    commands.add_parser("log", help="show the last build in full, and why it was not a cache hit")
    cache = commands.add_parser("cache", help="show, list, prune or clear the cache")
    cache.add_argument("action", nargs="?", choices=["list", "prune", "clear"])
    warm = commands.add_parser("warm", help="build every cell of the notebooks, and run none")
    warm.add_argument("notebooks", nargs="+", metavar="NOTEBOOK")
    export = commands.add_parser("export", help="write a named cell as a Python package")
    export.add_argument("name", metavar="NAME", help="the cell's name, as given with -n")
    export.add_argument("--from", dest="notebook", metavar="NOTEBOOK", help="read it from here")
    export.add_argument("-o", "--output", metavar="DIR", help="the project's folder (default NAME)")
    export.add_argument("--version", default="0.1.0", help="the package's version (default 0.1.0)")
    export.add_argument("--wheel", action="store_true", help="also build a wheel, into DIR/dist")
    export.add_argument("-f", "--force", action="store_true", help="overwrite files that differ")
    return parser
