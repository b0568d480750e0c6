from pathlib import Path
from runpy import run_path

import pytest

FOLDER = Path(__file__).parents[2] / "docs" / "gallery"


@pytest.mark.exhaustive
def test_the_gallery_is_current():
    """The pages were written by another process, so this also shows that every run gives the same bytes."""
    pages = run_path(str(FOLDER / "generate.py"))["pages"]()
    saved = {file.name: file.read_text("utf-8") for file in FOLDER.glob("*.md")}
    stale = sorted(name for name in saved | pages if saved.get(name) != pages.get(name))
    assert not stale, "run: python docs/gallery/generate.py"
