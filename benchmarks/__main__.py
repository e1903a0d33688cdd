import math
import tempfile
from typing import Any

from . import features, measure, report
from .measure import isolated

_REPEATS = {"cppimport": 1, "cython": 1, "tvm_ffi": 3, "magicbind": 3}  # slow ones vary little
_EXTENSIONS = {
    "cppjit": "jitmagic",
    "cythonjit": "jitmagic",
    "cython": "Cython",
    "magicbind": "magicbind",
}


def measure_all(home: str) -> dict[str, Any]:
    def step(function: Any, *arguments: Any, home: str = home) -> Any:
        print(function.__name__, *arguments, flush=True)
        return isolated(home, function, *arguments)

    edits = {tool: step(measure.edits, tool, _REPEATS.get(tool, 7)) for tool in report.TOOLS}
    for tool, rows in edits.items():
        for name, row in rows.items():
            if not math.isclose(row["answer"], edits["cppjit"][name]["answer"], rel_tol=1e-6):
                raise AssertionError(f"{tool} disagrees with jitmagic on the large {name}")
    restart = {}
    for magic in "cythonjit", "cython":
        runs = [step(measure.restart, magic, _EXTENSIONS[magic]) for _ in range(4)]
        restart[magic] = [min(column) for column in zip(*runs[1:], strict=True)]
    return {
        "edits": edits,
        "restart": restart,
        "first": {
            tool: min(step(measure.first_cell, tool, extension, home="") for _ in range(2))
            for tool, extension in _EXTENSIONS.items()
        },
        "calls": {tool: step(measure.calls, tool) for tool in ("cppjit", "cppyy", "nanobind")},
        "by hand": step(measure.against_by_hand),
        "openmp": step(measure.openmp_speedup),
        "memory": step(measure.memory),
        "tasks": step(features.small_tasks),
        "libraries": step(features.library_edits),
        "features": step(features.in_a_kernel)
        | step(features.from_the_shell)
        | step(features.from_python),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        print(report.write(measure_all(folder)))
