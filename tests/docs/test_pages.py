"""The manual agrees with the code. Building it as a site, which .ci/run does, checks its links."""

import re
import runpy
from pathlib import Path

import pytest

import phenomix
from phenomix.cli.main import main
from phenomix.text.lists import PATTERN_LISTS, TABLES

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *(ROOT / "docs").rglob("*.md")]


@pytest.fixture(scope="module")
def generator():
    return runpy.run_path(ROOT / "docs/generate.py")


def test_the_generated_pages_are_current(generator):
    for path, text in generator["pages"]().items():
        assert path.read_text(encoding="utf-8") == text, "Run `python docs/generate.py`."


def test_the_python_reference_has_every_public_name(generator):
    assert set(phenomix.__all__) <= {name for names in generator["API"].values() for name in names}


def test_the_commands_in_the_text_have_the_options_that_they_are_given(generator):
    commands = dict(generator["subcommands"](main, "phenomix"))
    del commands["phenomix workflow"]  # Its options are Snakemake's.
    unknown = []
    for page in PAGES:
        text = page.read_text(encoding="utf-8").replace("\\\n", "")
        for name, command in commands.items():
            known = {"--help", *(flag for option in command.params for flag in option.opts + option.secondary_opts)}
            short_name = name.removeprefix("phenomix ")
            for arguments in re.findall(rf"(?:phenomix |`){short_name}( [^`\n]*)", text):
                flags = re.findall(r" (--?[a-z][a-z-]*)", arguments)
                unknown += [(page.name, name, flag) for flag in flags if flag not in known]
    assert unknown == []


def test_every_page_that_the_code_names_exists():
    folders = ("workflow_py", "csrc", "benchmarks", "rules", "profiles", "envs")
    sources = [
        ROOT / "Snakefile",
        ROOT / "config.yaml",
        *(path for name in folders for path in (ROOT / name).rglob("*")),
    ]
    named = {
        (page.decode(), path.name)
        for path in sources
        if path.is_file() and path.suffix not in (".pyc", ".so") and ".egg-info" not in str(path)
        for page in re.findall(rb"docs/[\w/-]+\.md", path.read_bytes())
    }
    assert named
    assert {(page, source) for page, source in named if not (ROOT / page).exists()} == set()


def test_every_list_of_cues_is_explained():
    page = (ROOT / "docs/reference/cues.md").read_text(encoding="utf-8")
    assert [name for name in (*PATTERN_LISTS, *TABLES) if f"`{name}`" not in page] == []
