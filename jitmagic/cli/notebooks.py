"""Reads the compiled cells of a saved notebook, without running anything."""

import ast
import contextlib
import json
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from .. import flagline
from ..errors import JitError, OptionError
from ..options import SETTINGS, Language, resolve, specs_for, split_words
from ..recipe import Recipe, clean_source

_MAGIC = re.compile(
    r"(?:\s*(?:%%(?:time|capture)\b|#|//).*\n)*\s*%%(cppjit|cythonjit|writefile|file)\b(.*)\n?"
)
_LINE_MAGIC = re.compile(r"(?m)^%cppjit\b(.*)")
_VARIABLE = re.compile(r"\{[^{}]+\}|\$[^\W\d]")


@dataclass
class NotebookCell:
    place: str
    recipe: Recipe | None = None
    written: Mapping[str, str] = field(default_factory=dict)  # by %%writefile so far, by full path
    skipped: str = ""
    error: JitError | None = None

    @property
    def needs_earlier_cells(self) -> bool:
        return bool(self.recipe and (self.recipe.language == "cpp" or ".h" in self.recipe.source))

    @contextlib.contextmanager
    def in_its_folder(self, scratch: str) -> Iterator[Recipe]:
        """The folder as it will be when the cell runs: links to what is there, and new files."""
        assert self.recipe
        if not self.written:
            yield self.recipe
            return
        for path in [*self.written, os.path.join(self.recipe.folder, "_")]:
            for real in reversed(Path(path).parents):
                mirror = Path(f"{scratch}{real}")
                if mirror.is_symlink():
                    mirror.unlink()
                mirror.mkdir(exist_ok=True)
                with contextlib.suppress(OSError):
                    for name in set(os.listdir(real)) - set(os.listdir(mirror)):
                        (mirror / name).symlink_to(real / name)
        for path, text in self.written.items():
            Path(scratch + path).unlink(missing_ok=True)
            Path(scratch + path).write_text(text, encoding="utf-8")
        yield replace(self.recipe, folder=scratch + self.recipe.folder)


def read_cells(path: str) -> list[NotebookCell]:
    try:
        cells = json.loads(Path(path).read_bytes())["cells"]
        sources = ["".join(c["source"]) if c["cell_type"] == "code" else "" for c in cells]
    except OSError as error:
        raise OptionError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, KeyError, TypeError) as error:
        raise OptionError(f"{path} is not a Jupyter notebook of format 4 ({error})") from None
    reader = _Reader(os.path.dirname(os.path.realpath(path)))
    found = (
        reader.read(f"{path}, cell {n}", part)
        for n, source in enumerate(sources, 1)
        for part in (source, *(f"%%cppjit{line.rstrip()}" for line in _LINE_MAGIC.findall(source)))
    )
    return [cell for cell in found if cell]


class _Reader:
    """Follows what earlier cells would have done."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.settings: dict[str, Any] = {}
        self.written: dict[str, str] = {}
        self.unknown: set[str] = set()  # headers whose cells had to be skipped

    def read(self, place: str, source: str) -> NotebookCell | None:
        source = re.sub(r"\r\n?", "\n", source.removeprefix("\ufeff"))
        magic = _MAGIC.match(source)
        if magic is None:
            self._follow_line_magics(source)
            return None
        kind, line, body = magic[1], magic[2], source[magic.end() :]
        cell = NotebookCell(place, written=dict(self.written))
        try:
            if _VARIABLE.search(line.replace("{{", "").replace("}}", "").replace("$$", "")):
                self.unknown.update(f"{n}.h" for n in re.findall(r"(?:-n|--name)[ =]*(\w+)", line))
                cell.skipped = "its first line needs Python variables"
            elif kind.endswith("file"):
                self._write(line, body)
                return None
            else:
                language: Language = "cpp" if kind == "cppjit" else "cython"
                line = line.replace("{{", "{").replace("}}", "}").replace("$$", "$")
                self._compiled(cell, language, line, body, magic[0].rstrip("\n").count("\n") + 2)
        except JitError as error:
            cell.error = error
        return cell

    def _compiled(
        self, cell: NotebookCell, language: Language, line: str, body: str, first: int
    ) -> None:
        flags = flagline.parse(language, line)
        if flags is None:
            cell.skipped = "it asks for help"
            return
        settings = {name: v for name, v in self.settings.items() if name in specs_for(language)}
        options = resolve(language, settings, flags)
        recipe = Recipe(language, clean_source(body), options, first, folder=self.folder)
        if needed := [header for header in self.unknown if f'"{header}"' in body]:
            self.unknown.add(f"{options.name}.h")
            cell.skipped = f"it includes {needed[0]}, whose cell was skipped"
            return
        cell.recipe = replace(recipe, options=replace(options, force=False))
        self.unknown.discard(f"{options.name}.h")

    def _write(self, line: str, body: str) -> None:
        words = split_words(line, "the magic's line")
        appends = {"-a", "--append"} & set(words)
        for name in set(words) - appends:
            path = os.path.normpath(os.path.join(self.folder, os.path.expanduser(name)))
            earlier = self.written.get(path)
            if earlier is None and appends and os.path.isfile(path):
                earlier = Path(path).read_text(encoding="utf-8", errors="replace")
            self.written[path] = (
                ((earlier or "") if appends else "") + body.removesuffix("\n") + "\n"
            )

    def _follow_line_magics(self, source: str) -> None:
        for name, text in re.findall(r"(?m)^%config\s+JitMagics\.(\w+)\s*=(.*)", source):
            with contextlib.suppress(ValueError, SyntaxError):
                self.settings |= {name: ast.literal_eval(text.strip())} if name in SETTINGS else {}
        for name, text in re.findall(r"(?m)^%env\s+JITMAGIC_(\w+)[= ](.*)", source):
            if name.lower() in SETTINGS and not _VARIABLE.search(text):
                self.settings.setdefault(name.lower(), text.strip())
        for folder in re.findall(r"(?m)^%cd\s+(?:-q\s+)?['\"]?([^'\"\n{$]+?)['\"]?\s*$", source):
            self.folder = os.path.realpath(os.path.join(self.folder, os.path.expanduser(folder)))
