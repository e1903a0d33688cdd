import nbclient
import nbformat
import pytest
from helpers import ROOT, WIDGET, environment

NOTEBOOKS = [
    pytest.param(path, id=path.stem, marks=[pytest.mark.extra] * ("quickstart" not in path.stem))
    for path in sorted(ROOT.glob("notebooks/*.ipynb"))
]


@pytest.mark.parametrize("path", NOTEBOOKS)
def test_it_runs_and_fails_only_where_it_means_to(path):
    notebook = nbformat.read(path, 4)
    nbclient.NotebookClient(notebook, timeout=300).execute(env=environment())
    for cell in notebook.cells:
        outputs = cell.get("outputs", [])
        failed = any(output.output_type == "error" for output in outputs)
        assert failed == ("raises-exception" in cell.metadata.get("tags", ())), cell.source
        assert not any(WIDGET in output.get("data", {}) for output in outputs)
