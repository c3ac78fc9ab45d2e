"""Each notebook, top to bottom in a real kernel, on a tiny encoder."""

import runpy

import nbclient
import nbformat
import pytest

from support import ROOT, SMALL

NOTEBOOKS = ROOT / "notebooks"


def execute(name, parameters, folder):
    """Returns everything that the notebook showed."""
    notebook = nbformat.read(NOTEBOOKS / f"{name}.ipynb", as_version=4)
    (cell,) = (cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", ()))
    cell.source += "".join(f"\n{key} = {value!r}" for key, value in parameters.items())
    nbclient.NotebookClient(notebook, timeout=400, resources={"metadata": {"path": folder}}).execute()
    return str([cell.get("outputs") for cell in notebook.cells])


def test_the_quick_start_and_the_tour(encoder, tmp_path):
    parameters = {"SETTINGS": SMALL | {"encoder.name": str(encoder)}}
    shown = execute("quick_start", parameters, tmp_path)
    assert all(part in shown for part in ("Test F1", "</mark>", "image/png", "medner-map"))
    shown = execute("model_tour", parameters, tmp_path)
    assert all(part in shown for part in ("重 zhong4", "重 chong2", "the sharpest", "own state", "B-SYM"))


def test_your_data(encoder, toy_data, tmp_path):
    parameters = {"DATA": str(toy_data), "STORAGE": "drive", "SETTINGS": SMALL | {"encoder.name": str(encoder)}}
    assert ">咳嗽</mark>" in execute("your_data", parameters, tmp_path)
    assert (tmp_path / "drive/my-tagger/README.md").is_file()
    assert (tmp_path / "drive/my-tagger-backup/run-a.zip").is_file()


@pytest.mark.parametrize("path", sorted(NOTEBOOKS.glob("*.ipynb")), ids=lambda path: path.stem)
def test_notebooks_have_the_projects_address(path):
    with_address, notebook = (
        runpy.run_path(str(NOTEBOOKS / "set_address.py"))["with_address"],
        path.read_text(encoding="utf-8"),
    )
    assert (
        with_address(notebook.replace('/medner-jax\\"', '/other\\"').replace("/medner-jax/blob", "/other/blob"))
        == notebook
    )
