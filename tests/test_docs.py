"""The manual's examples run, and its links lead somewhere."""

import re
import shutil
from pathlib import Path

import pytest

import napari_shapemaps as sm
from docs import reference
from hatch_build import with_absolute_links

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda p: p.name)
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "sample_data", tmp_path / "sample_data")
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in examples(page):
        exec(compile(example, page.name, "exec"), names)
    assert len(names) > 1


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_has_no_relative_link_once_built():
    readme = "![A graft](docs/a.png) [Manual](docs/b.md#c), [napari](https://napari.org)"
    assert with_absolute_links(readme, "", "v1") == " Manual, [napari](https://napari.org)"
    assert with_absolute_links(readme, "https://example.org/r", "v1") == (
        "![A graft](https://example.org/r/raw/v1/docs/a.png) "
        "[Manual](https://example.org/r/blob/v1/docs/b.md#c), [napari](https://napari.org)"
    )


def test_the_reference_is_up_to_date():
    assert reference.PAGE.read_text(encoding="utf-8") == reference.page(), "run docs/reference.py"


def test_the_reference_lists_every_public_name():
    listed = " ".join(reference.TASKS.values()).split()
    assert [name for name in sm.__all__ if name not in listed] == []
