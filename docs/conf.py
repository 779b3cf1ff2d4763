"""Sphinx's settings for the manual as a site. The pages are plain Markdown, and docs/README.md gives their order."""

import posixpath
import re
import shutil
from pathlib import Path

from pygments.lexers import TextLexer
from sphinx.application import Sphinx

project = html_title = "phenomix"
extensions = ["myst_parser"]

# The source folder is the whole clone, so that the links of the README and the changelog are checked too.
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "results/README.md", "docs/**.md"]
exclude_patterns = [".*", "build"]

myst_heading_anchors = 4  # The same anchors as on GitHub.
highlight_language = "text"
smartquotes = False  # It would turn the two hyphens of an option into a dash.

html_theme = "furo"  # It uses the reader's own fonts, and loads nothing from another host.
html_static_path = html_css_files = ["site.css"]
html_show_copyright = html_show_sphinx = html_copy_source = html_use_index = False


def add_sidebar(app: Sphinx, page: str, source: list[str]) -> None:
    """Give the home page a hidden table of contents for each section of docs/README.md."""
    if page != root_doc:
        return
    contents = Path(__file__).with_name("README.md")
    app.env.note_dependency(contents)
    source[0] += table_of_contents("", ["docs/README.md"])
    for section in contents.read_text(encoding="utf-8").split("\n## ")[1:]:
        heading, links = section.splitlines()[0], re.findall(r"\]\((\S+\.md)\)", section)
        source[0] += table_of_contents(heading, [posixpath.normpath(f"docs/{link}") for link in links])


def table_of_contents(caption: str, pages: list[str]) -> str:
    options = [":hidden:", f":caption: {caption}"] if caption else [":hidden:"]
    return "\n".join(["", "```{toctree}", *options, *pages, "```", ""])


def add_index(app: Sphinx, error: Exception | None) -> None:
    if error is None:
        shutil.copy(app.outdir / f"{root_doc}.html", app.outdir / "index.html")


def setup(app: Sphinx) -> None:
    app.add_lexer("csv", TextLexer)
    app.connect("source-read", add_sidebar)
    app.connect("build-finished", add_index)
