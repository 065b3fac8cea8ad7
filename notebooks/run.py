"""Execute the notebooks and store their outputs: `python notebooks/run.py [NOTEBOOK ...]`, by default all of them."""

import sys
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient

NOTEBOOKS = sorted(Path(__file__).parent.glob("*.ipynb"))


def execute(path: Path) -> nbformat.NotebookNode:
    """The notebook with fresh outputs. An error raises, and so does a warning: it would store a local path."""
    notebook = nbformat.read(path, as_version=4)
    with tempfile.TemporaryDirectory() as folder:
        resources = {"metadata": {"path": folder}}
        NotebookClient(notebook, timeout=900, record_timing=False, resources=resources).execute()
    for output in (output for cell in notebook.cells for output in cell.get("outputs", [])):
        if output.get("name") == "stderr" and "building the font cache" not in output.text:
            raise RuntimeError(f"{path.name} wrote to stderr:\n{output.text}")
    return notebook


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:]) if sys.argv[1:] else NOTEBOOKS:
        nbformat.write(execute(path), path)
        print(f"Stored {path.name}")
