import asyncio
from pathlib import Path

import nbformat
from nbclient import NotebookClient

ROOT = Path(__file__).parents[1]


def test_the_tutorial_runs_and_shows_tables_and_pictures(monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)  # The kernel then draws inline.
    notebook = nbformat.read(ROOT / "docs" / "tutorial.ipynb", as_version=4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in code), "the notebook is stored without outputs"
    client = NotebookClient(notebook, timeout=600, resources={"metadata": {"path": ROOT}})
    asyncio.run(client.async_execute())  # Its `execute` leaves an event loop open.
    assert all(cell.outputs for cell in code)
    shown = [output.get("data", {}) for cell in code for output in cell.outputs]
    html = "".join(data.get("text/html", "") for data in shown)
    assert sum("image/png" in data for data in shown) == 3
    assert "<svg" in html
    assert "<table" in html
