"""Writes the command reference from the help texts, and the Python reference from the docstrings."""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from pkgutil import resolve_name

import click

from phenomix.cli.main import main

NOTICE = "<!-- docs/generate.py writes this page from the code. Change the code, and run it again. -->"

COMMANDS_OPENING = """\
# Commands

This page has what `phenomix COMMAND --help` prints. In a clone, put `uv run` before each command.

A mistake ends a command with one message and a status other than 0, and leaves any earlier output
[as it was](formats.md#how-outputs-are-written). After SIGTERM, a command cleans up and exits with status 143. One seed
gives one result on any number of threads. [Installing](../install.md#environment-variables) lists the environment
variables."""

PYTHON_OPENING = """\
# Python API

Import these names from `phenomix`, unless a longer path is given. Wherever a table is expected, a path or a DataFrame
will do. A user's mistake raises `InputError`, which is a `ValueError`.

The models follow scikit-learn's conventions. They have `get_params` and `set_params`, work with `clone`, and keep what
they learn in attributes that end in `_`. `random_state` is the seed, `n_jobs=None` means every core, and `progress`
shows a bar."""

# The public names under each heading, with their public methods. All others may change without notice.
API = {
    "Records": {
        "prepare": "",
        "Cohort": "from_events batches select window notes_of read",
        "annotate": "",
        "records.labels.read_labels": "",
        "InputError": "",
    },
    "Models": {
        "Phenotyper": "fit predict_proba predict_onset predict_history transform keyword_rule token_weights "
        "contributions save",
        "SS3M": "published fit predict_proba transform save",
        "MC3M": "fit transform save",
        "load": "",
    },
    "Chart review": {
        "next_charts": "",
        "write_sheet": "",
        "Validation": "of_model of_scores of_rule plan draw influence",
        "Review": "read write estimates rule_estimates strata charts_needed extend onset_errors select regress",
        "charts.selection.Selection": "summary estimates omop",
        "explain": "",
        "write_report": "",
    },
    "Tables of biomarkers": {
        "LatentClassModel": "fit predict_proba fit_predict_proba select_columns save",
        "report.latent_class.write_report": "",
        "optum_like": "",
        "models.logistic.BayesianLogisticRegression": "fit predict_proba",
    },
}
MADE_FOR_YOU = {"Cohort", "InputError", "Validation", "Review", "Selection"}  # Users do not call these constructors.
WIDTH = 88  # A longer signature is wrapped.


def commands_page() -> Iterator[str]:
    yield COMMANDS_OPENING
    commands = dict(subcommands(main, "phenomix"))
    summaries = [
        (f"[`{name}`](#{name.replace(' ', '-')})", command.get_short_help_str(limit=200))
        for name, command in commands.items()
    ]
    yield table(("Command", "What it does"), summaries)
    for name, command in commands.items():
        context = click.Context(command, info_name=name)
        yield f"## {name}"
        yield code(" ".join([name, *command.collect_usage_pieces(context)]))
        for paragraph in inspect.cleandoc(command.help or "").split("\n\n"):
            # Click marks a paragraph that must not be wrapped with a backspace.
            yield code(paragraph[2:]) if paragraph.startswith("\b") else plain(paragraph)
        options = filter(
            None, (option.get_help_record(context) for option in command.params if isinstance(option, click.Option))
        )
        yield table(("Option", "Meaning"), [(f"`{usage}`", plain(" ".join(text.split()))) for usage, text in options])


def subcommands(group: click.Group, prefix: str) -> Iterator[tuple[str, click.Command]]:
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from subcommands(command, f"{prefix} {name}")
        else:
            yield f"{prefix} {name}", command


def python_page() -> Iterator[str]:
    yield PYTHON_OPENING
    for heading, names in API.items():
        yield f"## {heading}"
        for path, methods in names.items():
            thing = resolve_name(f"phenomix.{path}")
            yield f"### {'phenomix.' if '.' in path else ''}{path}"
            if thing.__name__ not in MADE_FOR_YOU:
                yield signature(thing.__name__, thing)
            yield docstring(thing)
            for method in methods.split():
                yield f"#### {thing.__name__}.{method}"
                yield signature(method, getattr(thing, method))
                yield docstring(getattr(thing, method))


def signature(name: str, function: object) -> str:
    """The call without its type annotations, which are long and name private types."""
    parameters = inspect.signature(function).parameters.values()
    bare = [parameter.replace(annotation=parameter.empty) for parameter in parameters if parameter.name != "self"]
    lines = [f"{name}("]
    for argument in re.split(r"(?<=,) (?=[\w*]+[=,)])", str(inspect.Signature(bare))[1:]):
        if len(lines[-1]) + len(argument) > WIDTH:
            lines.append("    ")
        lines[-1] += f"{argument} "
    return code("\n".join(line.rstrip() for line in lines))


def docstring(thing: object) -> str:
    """The docstring as Markdown, with links to the pages that it names."""
    return re.sub(r"docs/([\w/-]+\.md)", r"[\g<0>](../\1)", plain(inspect.getdoc(thing) or ""))


def plain(text: str) -> str:
    """Escape what Markdown would take for emphasis or a tag, outside code spans."""
    return re.sub(r"(`[^`]*`)|[*<]", lambda found: found[1] or f"\\{found[0]}", text)


def code(text: str) -> str:
    return f"```text\n{text}\n```"


def table(header: tuple[str, str], rows: list[tuple[str, str]]) -> str:
    cells = ([cell.replace("|", r"\|") for cell in row] for row in [header, ("---", "---"), *rows])
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)


def pages() -> dict[Path, str]:
    folder = Path(__file__).with_name("reference")
    parts = {folder / "commands.md": commands_page(), folder / "python.md": python_page()}
    return {path: "\n\n".join([NOTICE, *filter(None, paragraphs)]) + "\n" for path, paragraphs in parts.items()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
