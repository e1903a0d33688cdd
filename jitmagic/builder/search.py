"""Records what a compiler's searches found, and where a new file would be found first."""

import itertools
import os
import re
from collections.abc import Iterable, Sequence

from .cache import Cache
from .recording import Recording
from .toolchain import Compiler
from .unit import Unit
from .versions import PACKAGE


def is_local(cache: Cache, libraries: Sequence[str], path: str) -> bool:
    """Whether a file is the user's own, and not a library's or a generated one."""
    if not os.path.isabs(path):
        return True
    theirs = tuple(f"{folder}/" for folder in (*libraries, PACKAGE))
    return not os.path.normpath(path).startswith(theirs) and not cache.holds(path)


def record_headers(space: Recording, unit: Unit, depfile: str) -> None:
    libraries = unit.library_folders
    paths = [path for path in _read_depfile(depfile) if not space.cache.holds(path)]
    # Clang lists the names in #line directives too.
    paths = [p for p in paths if os.path.isabs(p) or os.path.exists(os.path.join(space.folder, p))
             or not (p in unit.sources or p.startswith("<"))]  # fmt: skip
    local = [path for path in paths if is_local(space.cache, libraries, path)]
    space.depend_on(local, local=True)
    space.depend_on(path for path in paths if path not in local)

    folders = [*unit.flags.include_dirs, *libraries]
    normal = [os.path.normpath(path) for path in paths]
    texts = [unit.text, *unit.headers.values(), *unit.flags.defines]
    texts += [_read(os.path.join(space.folder, path)) for path in local]
    text = "\n".join(texts)
    probed = re.findall(r'__has_include\s*\(\s*[<"]([^>"]+)', text)
    shadowing = set(probed)
    for folder in reversed(folders):
        space.inputs.add_missing(folder, shadowing, space.folder)
        shadowing |= _names_under(folder, normal)
    _record_second_names(space, [".", *unit.flags.include_dirs], folders, normal)
    spelled = re.findall(r'(?:include\s*|define\s+\w+\s+|=)"([^"\n]+)"', text)
    # A <name> found in the working folder, the last resort, can be shadowed from anywhere.
    angled = [name for name in re.findall(r"include\s*<([^>\n]+)>", text) if name in normal]
    for folder in folders:
        space.inputs.add_missing(folder, angled, space.folder)
    if unit.local:
        for folder in {".", *(os.path.dirname(path) or "." for path in local)}:
            names = [n for n in (*spelled, *probed) if n not in unit.headers and n[0] != "/"]
            space.inputs.add_missing(folder, names, space.folder)
    # What __has_include found need not have been read, and yet its removal matters.
    for folder in (".", *unit.flags.include_dirs):
        found = [os.path.join(folder, name) for name in probed]
        space.depend_on((p for p in found if os.path.isfile(os.path.join(space.folder, p))), True)


def _record_second_names(
    space: Recording, searched: Sequence[str], folders: Sequence[str], paths: Sequence[str]
) -> None:
    """A compiler lists a folder under one of its names. Next time they may be two folders."""
    places = {f: os.path.realpath(os.path.join(space.folder, f)) for f in (*searched, *folders)}
    for alias, folder in itertools.product(searched, folders):
        if alias != folder and places[alias] == places[folder]:
            space.depend_on(os.path.join(alias, name) for name in _names_under(folder, paths))


def top_names(paths: Iterable[str], folders: Sequence[str]) -> list[str]:
    """The first component of every name by which these files can have been included."""
    normal = [os.path.normpath(path) for path in paths]
    return list({name.partition("/")[0] for f in folders for name in _names_under(f, normal)})


def exclude(space: Recording, folders: Sequence[str], names: list[str]) -> bool:
    """Rely on the folders having none of these names, if that is so."""
    for folder in folders:
        location = os.path.join(space.folder, folder)
        if os.path.isdir(location) and not set(os.listdir(location)).isdisjoint(names):
            return False
        space.inputs.add_absent(folder, names)
    return True


def record_libraries(space: Recording, compiler: Compiler, flags: Sequence[str]) -> bool:
    """Returns whether any of them may need further libraries."""
    folder, used = space.folder, []
    words = [word for flag in flags for word in (flag.split(",") if "-Wl," in flag else [flag])]
    joined = re.sub(r"(^|\0)(-[lL])\0", r"\1\2", "\0".join(words)).split("\0")
    folders = [word[2:] for word in joined if word.startswith("-L")] + list(compiler.library_dirs)
    for word in joined:
        if word.startswith("-l"):
            stem = word[2:]
            names = (
                [stem[1:]] if stem[:1] == ":" else [f"lib{stem}.{e}" for e in ("so", "dylib", "a")]
            )
            for directory in folders:
                space.inputs.add_missing(directory, names, folder)
                found = [os.path.join(directory, name) for name in names]
                found = [path for path in found if os.path.isfile(os.path.join(folder, path))]
                used += found
                if found:
                    break
        elif os.path.isfile(os.path.join(folder, path := word.rpartition("=")[2])):
            used.append(path)
    space.depend_on(used)
    return any(re.search(r"(?<!/libm)(?<!/libdl)(?<!/librt)\.so[\d.]*$", path) for path in used)


def _names_under(folder: str, paths: Sequence[str]) -> set[str]:
    folder = os.path.normpath(folder)
    if folder == ".":
        return {path for path in paths if not os.path.isabs(path)}
    return {path[len(folder) + 1 :] for path in paths if path.startswith(f"{folder}/")}


def _read_depfile(path: str) -> list[str]:
    with open(path, "rb") as file:
        rule = os.fsdecode(file.read()).replace("\\\n", " ")
    words = re.findall(r"(?:\\[ #]|[^ \n])+", re.split(r":\s", rule, maxsplit=1)[-1])
    return list(dict.fromkeys(re.sub(r"\\([ #])|\$(\$)", r"\1\2", word) for word in words))


def _read(path: str) -> str:
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read()
    except OSError:
        return ""
