"""The notebooks run, with the assertions inside them, and are stored with small, portable outputs."""

import re
import runpy
from pathlib import Path

import nbformat
import pytest

RUNNER = runpy.run_path(str(Path(__file__).parents[1] / "notebooks" / "run.py"))
each_notebook = pytest.mark.parametrize("path", RUNNER["NOTEBOOKS"], ids=lambda path: path.stem)


def pictures(notebook):
    return sum("image/png" in out.get("data", {}) for cell in notebook.cells for out in cell.get("outputs", []))


@each_notebook
def test_it_runs_and_gives_the_stored_pictures(path):
    assert pictures(RUNNER["execute"](path)) == pictures(nbformat.read(path, as_version=4)) > 0


@each_notebook
def test_it_is_stored_small_and_without_local_paths(path):
    stored = path.read_text(encoding="utf-8")
    assert len(stored) < 600_000
    assert not re.search(r'[\s"\'(](/(home|Users|tmp|root|usr|opt|var)/|[A-Z]:\\\\)|site-packages', stored)
