"""JupyterLab or Notebook 7 in headless Chromium. The browser tests use this too."""

import contextlib
import json
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import nbformat

_WORDS = (
    "--no-browser --allow-root --ip=127.0.0.1 --expose-app-in-browser --LabApp.news_url=None "
    "--LabApp.extension_manager=readonly "
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"
)


@contextlib.contextmanager
def served(home: Path, environment: Mapping[str, str], app: str = "jupyterlab") -> Iterator[str]:
    """Gives the address of demo.ipynb in the working folder."""
    folders = {f"JUPYTER_{name}_DIR": str(home / name) for name in ("RUNTIME", "CONFIG", "DATA")}
    server = subprocess.Popen(
        [sys.executable, "-m", app, *_WORDS.split()], env={**environment, **folders}
    )
    try:
        for _ in range(600):
            time.sleep(0.1)
            if list((home / "RUNTIME").glob("jpserver-*-open.html")):
                break
        found = json.loads(next((home / "RUNTIME").glob("jpserver-*.json")).read_text())
        route = "lab/tree" if app == "jupyterlab" else "notebooks"
        yield f"{found['url']}{route}/demo.ipynb?token={found['token']}"
    finally:
        server.terminate()
        server.wait()


@contextlib.contextmanager
def new_page(**options: Any) -> Iterator[Any]:
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=90_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser.new_page(**options)
        browser.close()


def write_notebook(sources: Sequence[str], hidden: Sequence[str] = ()) -> None:
    cells = [nbformat.v4.new_code_cell(source) for source in sources]
    for cell in cells:
        cell.metadata["jupyter"] = {"source_hidden": cell.source in hidden}
    metadata = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=metadata), "demo.ipynb")


def open_notebook(page: Any, address: str) -> None:
    page.goto(address)
    page.wait_for_function(
        "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status"
        " === 'idle' && window.jupyterapp.shell.currentWidget.sessionContext.isReady",
        timeout=90_000,
    )


def command(page: Any, name: str) -> None:
    page.evaluate("name => { window.jupyterapp.commands.execute(name); }", name)


def replace_text(page: Any, cell: int, text: str) -> None:
    page.locator(".jp-CodeCell .cm-content").nth(cell).click()
    page.keyboard.press("Control+a")
    page.keyboard.insert_text(text)
