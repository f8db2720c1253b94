"""The tutorial and the papers' pages run as they are written, and the manual's links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
FENCED = re.compile(r'(?s)```(\w+)(?: file="(.*?)")?\n(.*?)```')


def follow(page, command):
    """Do what a page says, and return all that it printed. A block of text must be among that."""
    printed = ""
    for language, file, text in FENCED.findall((ROOT / "docs" / page).read_text("utf-8")):
        if file:
            Path(file).write_text(text)
        elif language == "python":
            exec(text, {})
        elif language == "text":
            assert text in printed
        else:
            for line in text.splitlines():
                result = command(*shlex.split(line, comments=True)[1:])
                assert result.code == 0, (line, result.err)
                printed += result.out + result.err
    return printed


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    (tmp_path / "my work").mkdir()
    monkeypatch.chdir(tmp_path / "my work")


def test_the_tutorial(command):
    printed = follow("tutorial.md", command)
    assert re.search(r"1 +new_antibody.*\n2 +washout.*\n3 +repeat", printed)
    assert "from 3 to 5 of 6" in printed


@pytest.mark.parametrize("page", sorted(path.name for path in (ROOT / "docs/papers").glob("*.md")))
def test_a_paper_draws_its_figures(page, command):
    follow(f"papers/{page}", command)
    figures = re.findall(r"figures/([\w.-]+)\)", (ROOT / "docs/papers" / page).read_text("utf-8"))
    assert figures and all(Path(figure).is_file() for figure in figures)


def test_links_lead_to_files():
    for page in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]:
        for target in re.findall(r"\]\(([\w./-]+)(?:#[\w-]*)?\)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), (page.name, target)
