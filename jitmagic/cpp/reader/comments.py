"""The comment that documents a declaration: the one right above it, or else the one after it."""

import inspect
import re

from clang.cindex import Cursor

from .parses import Parse

_AFTER = re.compile(rb"[ \t;,]*(//[^\n]*|/\*.*?\*/)", re.DOTALL)


def documentation(parse: Parse, *declarations: Cursor | None) -> str:
    for cursor in filter(None, declarations):
        start, end = cursor.extent.start, cursor.extent.end
        text = parse.file_text(start)
        after = _AFTER.match(text, end.offset)
        if comments := _above(text, start.offset) or ([after[1]] if after else []):
            lines = (_bare(comment.decode(errors="replace")) for comment in comments)
            return inspect.cleandoc("\n" + "\n".join(lines).replace("\r", "")).strip()
    return ""


def _above(text: bytes, offset: int) -> list[bytes]:
    end = text.rfind(b"\n", 0, offset)
    if re.search(rb"[;{}]", text[end + 1 : offset]):
        return []  # another declaration starts this line
    comments: list[bytes] = []
    while end > 0:
        start = text.rfind(b"\n", 0, end) + 1
        if text[start:end].rstrip().endswith(b"*/"):
            start = text.rfind(b"\n", 0, max(text.rfind(b"/*", 0, end), 0)) + 1
        comment = text[start:end].strip()
        if not re.fullmatch(rb"//[^\n]*|/\*(?s:(?!\*/).)*\*/", comment):
            break
        comments.insert(0, comment)
        end = start - 1
    return comments


def _bare(comment: str) -> str:
    if comment.startswith("//"):
        return re.sub(r"^//[/!]*<?", "", comment)
    return re.sub(r"(?m)^[ \t]*\*+", "", re.sub(r"^/\*[*!]*<?|\*+/$", "", comment))
