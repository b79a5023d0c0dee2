"""The examples in the manual give their stated output, and its links lead somewhere."""

import re
import runpy
import shlex
import shutil

import pytest
from support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TUTORIAL = ROOT / "docs" / "tutorial.ipynb"


def run_commands(block, cli):
    """What they print. Each exits with 0, unless its comment says otherwise."""
    printed = ""
    for line in re.findall(r"(?:^|&& )iqc-certify (.*)", block.replace("\\\n", " "), re.M):
        arguments = shlex.split(line, comments=True)
        cli(*arguments[: arguments.index(">")] if ">" in arguments else arguments)
        assert cli.status == int("# exit status 1" in line), (line, cli.err)
        assert cli.out + cli.err, line
        printed += cli.out
    return printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_give_their_stated_output(page, cli, capsys, tmp_path, monkeypatch):
    """Each line of an `output` block is a line that the example before it prints.

    A block marked `py`, not `python`, is a script for another tool, and is not run.
    """
    shutil.copytree(ROOT / "problems", tmp_path / "problems")
    monkeypatch.chdir(tmp_path)
    names, printed = {}, ""
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.S | re.M):
        if language == "python":
            (tmp_path / "example.py").write_text(block)
            names = runpy.run_path("example.py", names, run_name="__main__")
            printed = capsys.readouterr().out
        elif language == "toml" and (named := re.match(r"# (\S+\.toml)\n", block)):
            (tmp_path / named[1]).write_text(block)
        elif language == "sh":
            printed = run_commands(block, cli)
        elif language == "output":
            lines = [line.split() for line in printed.splitlines()]
            assert [line for line in block.splitlines() if line.split() not in lines] == [], printed


def anchors(page):
    """Of its headings, as GitHub makes them."""
    text = re.sub(r"```.*?```", "", page.read_text(), flags=re.S)
    headings = re.findall(r"^#+ (.*)", text, re.M)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, TUTORIAL], ids=lambda page: page.name)
def test_links_exist(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
