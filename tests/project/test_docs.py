"""The manual's code runs, its links lead somewhere, and its generated pages are current."""

import inspect
import re
import tomllib

import pytest
from support import ROOT, run_python

import glbackend as gb

MANUAL = sorted((ROOT / "docs").glob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *MANUAL]


def code_of(page, language="python"):
    """A page's `python` blocks run anywhere. Its `py` blocks need a model or a window."""
    blocks = re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)
    return "\n".join(blocks)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [page for page in PAGES if code_of(page)], ids=lambda p: p.name)
def test_the_code_runs(page, tmp_path):
    (tmp_path / "page.py").write_text(code_of(page), encoding="utf-8")
    done = run_python("page.py", cwd=tmp_path)
    assert done.returncode == 0, done.stderr


@pytest.mark.ci("a download")
def test_the_readmes_model_prints_what_its_comment_says(tmp_path):
    code = code_of(ROOT / "README.md", "py")
    done = run_python("-c", code, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert done.stdout == code.rpartition("# ")[2]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.S)
    for link in re.findall(r"\]\((?!https?:)([^)]+)", prose) + re.findall(r'src="([^"]+)"', prose):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors_of(target), link


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [page.name for page in MANUAL if f"(docs/{page.name})" not in readme] == []


def test_every_environment_variable_is_listed():
    source = "".join(path.read_text("utf-8") for path in (ROOT / "glbackend").rglob("*.py"))
    variable = re.compile(r"\bGL(?:BACKEND|CONTEXT)_\w+")
    listed = variable.findall((ROOT / "docs" / "commands.md").read_text("utf-8"))
    assert set(listed) == set(variable.findall(source))


def test_the_package_and_the_library_have_one_version():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    assert project["version"] == gb.__version__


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
