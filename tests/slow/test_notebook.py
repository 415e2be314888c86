"""The example notebook, run from top to bottom in a real kernel."""

import base64

import nbformat
import pytest
from helpers import ROOT
from nbclient import NotebookClient

pytestmark = pytest.mark.slow

#: A last cell, for what the story leaves unsaid. It runs among the notebook's variables.
CHECKS = """
import os

from resight.data.reading import read_data
from resight.training.labels import read_population
from resight.training.split import split_animals

known.to_csv("known.csv", index=False)
known_reviews.to_csv("reviews.csv", index=False)
of_files = split_animals(read_population(read_data("known.csv"), [Path("reviews.csv")], 1))
assert verifier.card["fingerprint"] == of_files.fingerprint

best = found.query("rank == 1")
assert (best["identity"] == best["truth"]).mean() >= 0.5

os.chdir("herd")
assert len(result.pair_table()) == len(result.predictions()) > len(predictions)
"""


def test_the_notebook_runs_and_shows_its_results(tmp_path, monkeypatch):
    for variable in ("IPYTHONDIR", "JUPYTER_DATA_DIR"):  # or the user's own start-up files and kernels would be used
        monkeypatch.setenv(variable, str(tmp_path / "jupyter"))
    notebook = nbformat.read(ROOT / "examples" / "notebook.ipynb", as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    notebook.cells.append(nbformat.v4.new_code_cell(CHECKS))
    NotebookClient(notebook, timeout=900, startup_timeout=120).execute()
    nbformat.write(notebook, "executed.ipynb")  # to look at, in pytest's folder

    shown = {cell.id: cell.outputs[-1].get("data") for cell in notebook.cells if cell.get("outputs")}
    assert "<strong>positive</strong>" in shown["explain-match"]["text/html"]
    assert "<strong>positive</strong>" not in shown["explain-stranger"]["text/html"]
    assert "<th>alignment</th>" in shown["explain-stranger"]["text/html"]
    assert base64.b64decode(shown["figure"]["image/png"]).startswith(b"\x89PNG")
