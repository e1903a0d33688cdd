"""JupyterLab in headless Chromium. Set SCREENSHOTS to a folder to keep pictures of each theme."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import pytest
from helpers import SLOW, WIDGET, environment, unique, write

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
    folders = {f"JUPYTER_{name}_DIR": tmp_path / name for name in ("RUNTIME", "CONFIG", "DATA")}
    words = "--no-browser --allow-root --ip=127.0.0.1 --expose-app-in-browser"
    words += " --LabApp.news_url=None --LabApp.extension_manager=readonly"
    words += " --LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"
    server = subprocess.Popen(
        [sys.executable, "-m", "jupyterlab", *words.split()], env=environment(**folders)
    )
    try:
        for _ in range(600):
            time.sleep(0.1)
            if list((tmp_path / "RUNTIME").glob("jpserver-*-open.html")):
                break
        yield json.loads(next((tmp_path / "RUNTIME").glob("jpserver-*.json")).read_text())
    finally:
        server.terminate()
        server.wait()


def run(page, command):
    page.evaluate("name => { window.jupyterapp.commands.execute(name); }", command)


def open_notebook(page, lab):
    page.goto(f"{lab['url']}lab/tree/demo.ipynb?token={lab['token']}")
    page.wait_for_function(
        "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status"
        " === 'idle' && window.jupyterapp.shell.currentWidget.sessionContext.isReady",
        timeout=90_000,
    )


@pytest.mark.parametrize("theme", ["Light", "Dark"])
def test_the_widget_gives_way_and_the_notebook_reopens_clean(lab, tmp_path, theme):
    from playwright.sync_api import expect, sync_playwright

    settings = tmp_path / "CONFIG/lab/user-settings/@jupyterlab"
    write(
        settings / "apputils-extension/themes.jupyterlab-settings",
        json.dumps({"theme": f"JupyterLab {theme}"}),
    )
    write(
        settings / "apputils-extension/notification.jupyterlab-settings", '{"fetchNews": "false"}'
    )
    slow = f"%%cppjit\n{unique()}{SLOW.replace('<8>', '<30>')}"
    cells = [nbformat.v4.new_code_cell(source) for source in [*CELLS[:-1], slow, CELLS[-1]]]
    cells[-2].metadata["jupyter"] = {"source_hidden": True}
    kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(
        nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernelspec}), "demo.ipynb"
    )
    pictures = Path(os.environ.get("SCREENSHOTS", tmp_path))
    expect.set_options(timeout=90_000)

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1200, "height": 1700})
        open_notebook(page, lab)
        run(page, "notebook:run-all-cells")
        output = page.locator(".jp-CodeCell").nth(len(cells) - 2).locator(".jp-OutputArea")
        label = output.locator(".widget-hbox > .widget-label")
        expect(label).to_contain_text("Compiling")
        expect(label).not_to_have_text(label.inner_text())
        expect(label).to_be_visible()
        page.screenshot(path=pictures / f"widget-{theme}.png")
        expect(output).to_contain_text("Defined spin")
        expect(page.get_by_text("1 error in this cell")).to_be_visible()
        expect(page.locator(".jupyter-widgets")).to_have_count(0)

        page.locator(".jitmagic-annotation summary", has_text="std::hypot").click()
        expect(page.locator(".jitmagic-annotation details[open] .code")).to_contain_text("hypot")
        page.screenshot(path=pictures / f"results-{theme}.png")
        run(page, "docmanager:save")
        for _ in range(300):
            if "1 error" in Path("demo.ipynb").read_text():
                break
            time.sleep(0.1)
        assert "Defined spin" in Path("demo.ipynb").read_text()
        assert WIDGET not in Path("demo.ipynb").read_text()

        open_notebook(page, lab)
        expect(output).to_contain_text("Defined spin")
        expect(page.locator(".jitmagic-annotation")).to_have_count(2)
        expect(page.get_by_text("Error displaying widget")).to_have_count(0)
        browser.close()


def test_the_input_box_and_the_stop_button(lab):
    from playwright.sync_api import expect, sync_playwright

    sources = [
        "%load_ext jitmagic",
        """%%cppjit
        long add_up() { long s = 0, x; std::cout << "Numbers? "; while (std::cin >> x) s += x; return s; }
        void spin() { printf("%s\\n", "spin" "ning"); for (;;) {} }""",
        "print('sum', add_up())",
        "spin()",
    ]
    cells = list(map(nbformat.v4.new_code_cell, sources))
    kernelspec = {"name": "python3", "display_name": "Python 3"}
    notebook = nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernelspec})
    nbformat.write(notebook, "demo.ipynb")
    expect.set_options(timeout=90_000)

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page()
        open_notebook(page, lab)
        run(page, "notebook:run-all-cells")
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
        browser.close()
