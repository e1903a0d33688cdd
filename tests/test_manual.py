"""The manual's examples give what they show, and its links lead somewhere."""

import re

import pytest
from helpers import ROOT, Kernel

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
RUN = """
import doctest
runner = doctest.DocTestRunner()
runner.run(doctest.DocTestParser().get_doctest(%r, dict(globals()), "example", None, 0))
assert runner.tries"""


@pytest.mark.parametrize("page", [page.name for page in PAGES if "```pycon" in page.read_text()])
def test_the_examples(page, tmp_path):
    blocks = re.findall(r"(?ms)^```(cpp|pycon)\n(.*?)^```", (ROOT / "docs" / page).read_text())
    with Kernel(tmp_path / "work") as kernel:
        kernel.run("import jitmagic, numpy as np")
        for language, text in blocks:
            if language == "cpp":
                assert not kernel.run(text).err
            else:
                assert kernel.run(RUN % text).out == ""  # doctest prints what differs


@pytest.mark.parametrize(
    "page", [*PAGES, *sorted(ROOT.glob("notebooks/*.ipynb"))], ids=lambda p: p.name
)
def test_the_links(page):
    text = re.sub(r"(?s)```.*?```|`[^`\n]*`(?!\])", "", page.read_text())
    for path, anchor in re.findall(r"\]\((?!http)([\w./-]*)(?:#([\w-]+))?\)(?![({;])", text):
        if "." in path or anchor:
            target = page.parent / path if path else page
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else []
            assert target.exists(), path
            assert not anchor or anchor in [
                re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings
            ]
