"""From Shift+Enter to the result in JupyterLab, after a pause in typing."""

import itertools
import os
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

from . import lab, tools
from .kernels import KERNELS, Kernel

PAUSES = (1.0, 0.3)
_SETUP = """%load_ext jitmagic
%load_ext Cython
import cppyy, numpy as np
x, out = np.random.default_rng(0).random(9999), np.zeros(9999)"""
# It runs in the page, so that it does not count the time that this process takes to ask.
_STOPWATCH = """word => { window.elapsed = new Promise(resolve => {
    addEventListener("keydown", ({timeStamp}) => new MutationObserver((_, observer) => {
        const outputs = [...document.querySelectorAll(".jp-OutputArea-output")];
        if (!outputs.some(output => output.textContent.startsWith(word))) return;
        observer.disconnect();
        resolve(performance.now() - timeStamp);
    }).observe(document.body, {subtree: true, childList: true, characterData: true}),
    {once: true, capture: true});
}) }"""
_salts = itertools.count()


def _cell(tool: str, kernel: Kernel, name: str, salt: int) -> str:
    if tool == "cppyy":
        source = tools.plain_cpp(kernel, name, salt, "const double* x, double* out")
        return f"cppyy.cppdef(r'''{source}''')\n{name} = cppyy.gbl.{name}"
    return tools.cell(tool, kernel, name, salt)[0]


def _edit_and_run(page: Any, tool: str, kernel: Kernel, pause: float) -> float:
    """One cell defines the function and the next calls it, since cppyy compiles at that call."""
    salt = next(_salts)
    name = f"kernel{salt}"
    lab.replace_text(page, 2, f"print('{name}:', {name}(x, out, {kernel.sizes[0]}))")
    lab.replace_text(page, 1, _cell(tool, kernel, name, salt))
    typed = time.monotonic()
    page.evaluate(_STOPWATCH, f"{name}:")
    time.sleep(max(typed + pause - time.monotonic(), 0))
    page.keyboard.down("Shift")
    page.keyboard.press("Enter")
    page.keyboard.press("Enter")
    page.keyboard.up("Shift")
    page.get_by_text(f"{name}: ").last.wait_for(timeout=120_000)
    return page.evaluate("window.elapsed") / 1000


def after_a_pause() -> dict[tuple[str, float], float]:
    """By tool and pause. A pause does nothing for the peers, so theirs is the shorter one."""
    ours = itertools.product(("cppjit", "cythonjit"), PAUSES)
    times: dict[tuple[str, float], list[float]] = {
        case: [] for case in (*ours, ("cppyy", PAUSES[-1]), ("cython", PAUSES[-1]))
    }
    lab.write_notebook([_SETUP, "", "", ""])
    with (
        tempfile.TemporaryDirectory() as home,
        lab.served(Path(home), os.environ) as address,
        lab.new_page(viewport={"width": 1200, "height": 1700}) as page,
    ):
        lab.open_notebook(page, address)
        lab.command(page, "notebook:run-all-cells")
        for tool in "cppyy", "cppjit", "cythonjit":
            _edit_and_run(page, tool, KERNELS[0], PAUSES[0])
        for kernel, (tool, pause) in itertools.product(KERNELS, times):
            turns = range(1 if tool == "cython" else 3)
            figures = [_edit_and_run(page, tool, kernel, pause) for _ in turns]
            times[tool, pause].append(statistics.median(figures))
    return {case: statistics.geometric_mean(figures) for case, figures in times.items()}


def completion() -> float:
    """The slowest of a member, a library's name and a local one, in a cell that uses another."""
    tools.run_cell("%%cppjit\nstruct Body { double mass; std::vector<double> path; };", "jitmagic")
    from IPython.core.completer import provisionalcompleter

    times: dict[str, list[float]] = {"b.path.": [], "std::ac": [], "wei": []}
    for turn, word in itertools.product(range(8), times):
        text = f"%%cppjit\ndouble f{turn}(Body b, double weight) {{\n    return {word}"
        start = time.perf_counter()
        with provisionalcompleter():
            assert list(tools.shell().Completer.completions(text, len(text)))
        times[word].append(time.perf_counter() - start)
    return max(map(statistics.median, times.values()))
