from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"
SHOWN = {"your_own_data": "Wrote ", "weight_sharing": 'class="attention"', "unsupervised": "10. Fine-tuned"}
CASES = [
    pytest.param(path, id=path.stem, marks=[pytest.mark.slow] * (path.stem != "your_own_data"))
    for path in sorted(NOTEBOOKS.glob("*.ipynb"))
]


@pytest.mark.parametrize("path", CASES)
def test_it_runs_at_the_tiny_size(path, tmp_path, monkeypatch):
    monkeypatch.setenv("LRMT_TINY", "1")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    notebook = NotebookClient(nbformat.read(path, 4), resources={"metadata": {"path": tmp_path}}).execute()
    assert SHOWN[path.stem] in str(notebook.cells[-1].outputs) and "&lt;h2&gt;Systems" in str(notebook.cells)
    assert list(tmp_path.glob("lrmt/runs/*/results.json"))
