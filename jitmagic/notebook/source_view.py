"""A cell's source with a colour and a few words for each line, for -a and for profiles.

The layout is all in attributes, since a notebook that is not yet trusted loses its style elements.
"""

import html
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import pygments
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name

from ..recipe import Recipe
from . import NO_MATHEMATICS

_LINE = "margin:0;padding:0 .5em;white-space:pre-wrap;font-family:monospace;line-height:1.45"
_REMARK = "margin-left:1.5em;padding:0 .5em;background-color:rgba(128,128,128,0.2)"
_FOLDED = "margin:.2em 0 .4em 4em;padding:.3em .8em;background-color:rgba(128,128,128,0.12)"


@dataclass(frozen=True)
class Mark:
    colour: str = "0,0,0,0"  # red, green, blue and alpha
    margin: str = ""
    remark: str = ""
    folded: str = ""  # shown by a click


def as_html(recipe: Recipe, caption: str, marks: Mapping[int, Mark]) -> str:
    """The mark of line 0 goes below the last."""
    lexer = get_lexer_by_name(recipe.language, stripnl=False)
    lines = pygments.highlight(recipe.source, lexer, HtmlFormatter(nowrap=True)).split("\n")[:-1]
    style, width = Path(__file__).with_suffix(".css").read_text(), _margin_width(marks)
    parts = [f'<style>{style}</style><p style="margin:.6em 0 .3em">{html.escape(caption)}</p>']
    for number, line in [*enumerate(lines, recipe.first_line), *[(0, "")] * (0 in marks)]:
        mark = marks.get(number, Mark())
        text = f"{mark.margin:>{width}}{'+' if mark.folded else ' '}{number or '':>3}  {line}"
        text += f'<span style="{_REMARK}">{html.escape(mark.remark)}</span>' * bool(mark.remark)
        row = f'<pre style="{_LINE};background-color:rgba({mark.colour})">{text}</pre>'
        if mark.folded:
            folded = f'<pre class="code" style="{_FOLDED}">{html.escape(mark.folded)}</pre>'
            row = f'<details><summary style="display:block">{row}</summary>{folded}</details>'
        parts.append(row)
    return f'<div class="jitmagic-source {NO_MATHEMATICS}">{"".join(parts)}</div>'


def as_text(recipe: Recipe, marks: Mapping[int, Mark]) -> str:
    rows, width = [], _margin_width(marks)
    for number, line in enumerate(recipe.source.split("\n")[:-1], recipe.first_line):
        mark = marks.get(number, Mark())
        remark = f"    <- {mark.remark}" * bool(mark.remark)
        rows.append(f"{mark.margin:>{width}}{number:3}  {line}{remark}")
    return "\n".join(rows)


def _margin_width(marks: Mapping[int, Mark]) -> int:
    return max((len(mark.margin) for mark in marks.values()), default=0)
