"""For -a: Cython's own score and C code for each line, taken from its HTML report."""

import html
import re
from pathlib import Path

from ..builder.build import Workspace
from ..product import Row
from ..project import Project
from .make import translated

_LINE = re.compile(
    r"""<pre class="cython line score-(\d+)"[^>]*>.*?<span[^>]*>(\d+)</span>:.*?</pre>\s*"""
    r"""(?:<pre class='cython code[^>]*>(.*?)</pre>)?""",
    re.DOTALL,
)


def make_annotation(project: Project, space: Workspace) -> list[Row]:
    translation = translated(
        project, space, may_share=not project.options.annotate_fullc, annotate="default"
    )[1]
    report = Path(translation.path).with_suffix(".html").read_text(encoding="utf-8")
    rows: list[Row] = []
    for score, number, code in _LINE.findall(report):
        if code:
            remark = f"Python interaction: {score}" if int(score) else ""
            text = html.unescape(re.sub("<[^>]*>", "", code))
            rows.append((int(number), text, remark, 1 - 1 / (1 + int(score) / 10)))
    if project.options.annotate_fullc:
        rows.append((0, translation.code, "Complete cythonized code", 0))
    return rows
