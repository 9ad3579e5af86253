"""The manual's code runs, its links lead somewhere, and its generated pages are current."""

import inspect
import re

import pytest
from support import ROOT, run_python

import glbackend as gb

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def code_of(page):
    return "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S))


@pytest.mark.parametrize("page", [page for page in PAGES if code_of(page)], ids=lambda p: p.name)
def test_the_code_runs(page, tmp_path):
    (tmp_path / "page.py").write_text(code_of(page), encoding="utf-8")
    done = run_python("page.py", cwd=tmp_path)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.S)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose) + re.findall(r'src="([^"]+)"', prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_generated_pages_are_current(tmp_path):
    # In a process of its own, since other tests register kernels.
    (tmp_path / "generate.py").write_bytes((ROOT / "docs" / "generate.py").read_bytes())
    done = run_python(tmp_path / "generate.py")
    assert done.returncode == 0, done.stderr
    for name in ("kernels.md", "api.md"):
        fresh, stored = ((folder / name).read_text("utf-8") for folder in (tmp_path, ROOT / "docs"))
        assert fresh == stored, f"docs/{name} is out of date: run `make docs`"


def test_everything_public_is_documented():
    assert len(set(gb.__all__)) == len(gb.__all__)
    assert [name for name in gb.__all__ if not inspect.getdoc(getattr(gb, name))] == []
