"""%jitmagic profile"""

import html
from typing import Any

from IPython.display import display

from ..errors import OptionError
from ..runtime.sampling import CellTime, Profile, sampled
from . import NO_MATHEMATICS
from .source_view import Mark, as_html, as_text

_ENOUGH_SAMPLES = 100
_LEAST_SHOWN = 0.0005


def profile(shell: Any, statement: str, local_names: dict[str, Any]) -> None:
    """It also shows what was sampled before an error or the stop button."""
    if not statement.strip():
        raise OptionError("say what to run, as in: %jitmagic profile total(x)")
    source = shell.transform_cell(statement)
    code = compile(source, shell.compile.cache(source), "exec")
    found = None
    try:
        with sampled() as found:
            exec(code, shell.user_global_ns, local_names)
    finally:
        if found:
            _show(found)


def _show(found: Profile) -> None:
    heading = _heading(found)
    texts, markups = [heading], [f'<p class="{NO_MATHEMATICS}">{html.escape(heading)}</p>']
    hottest = max((time for cell in found.cells for time in cell.by_line.values()), default=0)
    for cell in found.cells:
        marks = {
            line: Mark(
                f"240,70,20,{0.06 + 0.5 * time / hottest:.2f}", f"{time / found.seconds:.1%} "
            )
            for line, time in cell.by_line.items()
            if time >= _LEAST_SHOWN * found.seconds
        }
        caption = _caption(cell, found.seconds)
        texts.append(f"{caption}\n{as_text(cell.recipe, marks)}")
        markups.append(as_html(cell.recipe, caption, marks))
    display({"text/plain": "\n\n".join(texts), "text/html": "".join(markups)}, raw=True)


def _heading(found: Profile) -> str:
    took = f"{found.elapsed:.2f} s" if found.elapsed >= 1 else f"{found.elapsed * 1000:.3g} ms"
    parts = [took, f"{found.count:,} samples"]
    if found.seconds > 1.2 * found.elapsed + 0.01:
        parts.append(f"{found.seconds / found.elapsed:.1f} threads at work")
    others = {"outside the cells": found.outside, "in compiled code with no line": found.unplaced}
    parts += [f"{time / found.seconds:.1%} {where}" for where, time in others.items() if time]
    if found.count < _ENOUGH_SAMPLES:
        parts.append("too short for exact shares: use a larger input, or repeat it in a loop")
    return " \u00b7 ".join(parts)


def _caption(cell: CellTime, total: float) -> str:
    language, name = "C++" if cell.recipe.language == "cpp" else "Cython", cell.recipe.options.name
    title = f"the {language} cell {name}" if name else f"this {language} cell"
    return f"{cell.seconds / total:.1%} in {title}:"
