"""JupyterLab in headless Chromium. Set SCREENSHOTS to a folder to keep pictures of each theme."""

import html
import json
import os
import re
import time
from pathlib import Path

import nbformat
import pytest
from helpers import SLOW, WIDGET, Kernel, environment, unique, write

from benchmarks.lab import command, new_page, open_notebook, replace_text, served, write_notebook

pytestmark = pytest.mark.extra

CELLS = [
    "%load_ext jitmagic",
    """%%cppjit -a
/// Adds a * x to y, and returns the length of the result.
double axpy(double a, jit::array<const double> x, jit::array<double> y) {
    for (long i = 0; i < x.size(); i++) y[i] += a * x[i];
    double length = 0;
    for (double v : y) length = std::hypot(length, v);
    return length;
}""",
    "import numpy as np\naxpy(2, [1, 2], np.array([1.0, 0.0]))",
    "%%cythonjit -a\ndef total(items, int n):\n    cdef int i, s = 0\n    for i in range(n):\n        s += items[i]\n    return s",
    "%%cppjit\ndouble area(double radius) {\n    return 3.14 * radious * radius;\n}",
]


@pytest.fixture
def lab(tmp_path):
    with served(tmp_path, environment()) as address:
        yield address


@pytest.mark.parametrize("theme", ["Light", "Dark"])
def test_the_widget_gives_way_and_the_notebook_reopens_clean(lab, tmp_path, theme):
    from playwright.sync_api import expect

    settings = tmp_path / "CONFIG/lab/user-settings/@jupyterlab"
    write(
        settings / "apputils-extension/themes.jupyterlab-settings",
        json.dumps({"theme": f"JupyterLab {theme}"}),
    )
    write(
        settings / "apputils-extension/notification.jupyterlab-settings", '{"fetchNews": "false"}'
    )
    slow = f"%%cppjit\n{unique()}{SLOW.replace('<8>', '<30>')}"
    cells = [*CELLS[:-1], slow, CELLS[-1]]
    write_notebook(cells, hidden=[slow])
    pictures = Path(os.environ.get("SCREENSHOTS", tmp_path))

    with new_page(viewport={"width": 1200, "height": 1700}) as page:
        open_notebook(page, lab)
        command(page, "notebook:run-all-cells")
        output = page.locator(".jp-CodeCell").nth(len(cells) - 2).locator(".jp-OutputArea")
        label = output.locator(".widget-hbox > .widget-label")
        expect(label).to_contain_text("Compiling")
        expect(label).not_to_have_text(label.inner_text())
        expect(label).to_be_visible()
        page.screenshot(path=pictures / f"widget-{theme}.png")
        expect(output).to_contain_text("Defined spin")
        expect(page.get_by_text("1 error in this cell")).to_be_visible()
        expect(page.locator(".jupyter-widgets")).to_have_count(0)

        page.locator(".jitmagic-source summary", has_text="std::hypot").click()
        expect(page.locator(".jitmagic-source details[open] .code")).to_contain_text("hypot")
        page.screenshot(path=pictures / f"results-{theme}.png")
        command(page, "docmanager:save")
        for _ in range(300):
            if "1 error" in Path("demo.ipynb").read_text():
                break
            time.sleep(0.1)
        assert "Defined spin" in Path("demo.ipynb").read_text()
        assert WIDGET not in Path("demo.ipynb").read_text()

        open_notebook(page, lab)
        expect(output).to_contain_text("Defined spin")
        expect(page.locator(".jitmagic-source")).to_have_count(2)
        expect(page.get_by_text("Error displaying widget")).to_have_count(0)


@pytest.mark.parametrize("trusted", [True, False])
def test_the_assembly_that_is_shown_is_what_was_stored(lab, trusted):
    from playwright.sync_api import expect

    cell = "%%cppjit -a\nlong f(long n) {\n    return (n * 77777 + 99999) ^ 5555; // $a$ <b>\n}"
    with Kernel(Path.cwd()) as kernel:
        data = kernel.run(cell).displays[-1]
    stored = re.findall(r'(?s)<pre class="code"[^>]*>(.*?)</pre>', data["text/html"])
    assert max(text.count("$") for text in stored) > 1
    write_notebook(["%load_ext jitmagic", cell])
    book = nbformat.read("demo.ipynb", 4)
    book.cells[1].outputs = [nbformat.v4.new_output("display_data", data)]
    nbformat.write(book, "demo.ipynb")

    with new_page() as page:
        open_notebook(page, lab)
        if trusted:
            command(page, "notebook:run-all-cells")
            expect(page.get_by_text("Defined f")).to_be_visible()
        for summary in page.locator(".jitmagic-source summary").all():
            summary.click()
        page.wait_for_timeout(1500)  # MathJax comes later
        assert page.locator(".jitmagic-source style").count() == trusted
        shown = page.locator(".jitmagic-source .code").all_inner_texts()
        assert shown == list(map(html.unescape, stored))
        line = page.locator(".jitmagic-source summary pre", has_text="77777")
        assert line.inner_text() == "+  3      return (n * 77777 + 99999) ^ 5555; // $a$ <b>"
        assert "monospace" in line.evaluate("line => getComputedStyle(line).fontFamily")
        page.screenshot(path=Path(os.environ.get("SCREENSHOTS", ".")) / f"trusted-{trusted}.png")


def test_a_notebook_that_was_saved_during_a_build_opens_without_an_error(lab):
    from playwright.sync_api import expect

    cell = f"%%cppjit\n{unique()}{SLOW}"
    with Kernel(Path.cwd()) as kernel:
        shown = kernel.run(cell).of("display_data")[0]
    assert WIDGET in shown["data"]
    book = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell)])
    book.metadata["kernelspec"] = {"name": "python3", "display_name": "Python 3"}
    book.cells[0].outputs = [
        nbformat.v4.new_output("display_data", shown["data"], metadata=shown["metadata"])
    ]
    nbformat.write(book, "demo.ipynb")
    with new_page() as page:
        open_notebook(page, lab)
        expect(page.get_by_text("saved during this build")).to_be_visible()
        expect(page.locator(".jupyter-widgets")).to_have_count(0)


def test_the_input_box_and_the_stop_button(lab):
    from playwright.sync_api import expect

    sources = [
        "%load_ext jitmagic",
        """%%cppjit
        long add_up() { long s = 0, x; std::cout << "Numbers? "; while (std::cin >> x) s += x; return s; }
        void spin() { printf("%s\\n", "spin" "ning"); for (;;) {} }""",
        "print('sum', add_up())",
        "spin()",
    ]
    write_notebook(sources)

    with new_page() as page:
        open_notebook(page, lab)
        command(page, "notebook:run-all-cells")
        for prompt, answer in ("Numbers?", "1 2"), ("answer ^D", "^D"):
            expect(page.locator(".jp-Stdin-prompt").last).to_contain_text(prompt)
            page.locator(".jp-Stdin-input").last.fill(answer)
            page.keyboard.press("Enter")
        outputs = page.locator(".jp-CodeCell .jp-OutputArea")
        expect(outputs.nth(2)).to_contain_text("Numbers?  1 2")
        expect(outputs.nth(2)).to_contain_text("sum 3")
        expect(outputs.nth(3)).to_contain_text("spinning")
        page.locator(".jp-NotebookPanel-toolbar [data-command='notebook:interrupt-kernel']").click()
        expect(outputs.nth(3)).to_contain_text("KeyboardInterrupt")


_CELL = "window.jupyterapp.shell.currentWidget.model.cells.get"
_WATCH_FOR_BUSY = """() => {
    const context = window.jupyterapp.shell.currentWidget.sessionContext;
    context.statusChanged.connect((_, status) => { window.wasBusy ||= status === "busy"; });
}"""


@pytest.mark.parametrize("app", ["jupyterlab", "notebook"])
def test_typing_cpp(tmp_path, app):
    from playwright.sync_api import expect

    write_notebook(
        ["%load_ext jitmagic", "", "%%cythonjit\ncdef int n = 1", "print('is', twice(21))"]
    )
    with served(tmp_path, environment(), app) as address, new_page() as page:
        open_notebook(page, address)
        cells, keys = page.locator(".jp-CodeCell"), page.keyboard
        expect(cells.nth(2).locator(".cm-line span", has_text="cdef")).to_have_text("cdef")
        assert page.evaluate(f"{_CELL}(2).mimeType") == "text/x-cython"
        cells.first.locator(".cm-content").click()
        keys.press("Shift+Enter")
        expect(cells.first.locator(".jp-InputPrompt")).to_have_text("[1]:")

        replace_text(page, 1, "%%cppjit")
        expect(cells.nth(1).locator(".cm-content")).to_have_attribute("data-language", "cpp")
        page.evaluate(_WATCH_FOR_BUSY)
        keys.type("\n// Hi\n#include <cmath>\nint twice(int number) {\nint k = 2;\nold")
        keys.press("Control+/")
        keys.type("\nreturn k * numbr;\n}")
        body = "%%cppjit\n// Hi\n#include <cmath>\nint twice(int number) {\n    int k = 2;\n    // old\n    return k * numbr;\n}"
        assert page.evaluate(f"{_CELL}(1).sharedModel.getSource()") == body
        mark = page.locator(".jitmagic-error")
        expect(mark).to_have_text("numbr")
        assert "declared" in mark.get_attribute("title")
        assert not page.evaluate("window.wasBusy")

        for key in "ArrowUp", "End", "ArrowLeft", "Backspace":
            keys.press(key)
        for _ in range(30):  # the first may take longer than JupyterLab waits
            keys.press("Tab")
            page.wait_for_timeout(1500)
            if page.locator(".jp-Completer-item:visible").count():
                keys.press("Enter")
            if "k * number;" in cells.nth(1).inner_text():
                break
        expect(cells.nth(1)).to_contain_text("k * number;", timeout=1000)
        keys.press("Shift+Tab")
        expect(page.locator(".jp-Tooltip")).to_contain_text("int number")
        keys.press("Escape")
        expect(page.locator(".jitmagic-warning, .jitmagic-error")).to_have_count(0)
        replace_text(
            page, 1, f"%%cppjit\n{unique()}int twice(int n) {{ return 2 * n; }}\n#warning built"
        )
        expect(page.locator(".jitmagic-warning")).to_be_visible()
        for _ in range(3):
            keys.press("Shift+Enter")
        expect(cells.nth(1)).to_contain_text("cached")
        expect(cells.nth(3)).to_contain_text("is 42")

        replace_text(page, 1, "x = 1")
        expect(cells.nth(1).locator(".cm-content")).to_have_attribute("data-language", "python")
