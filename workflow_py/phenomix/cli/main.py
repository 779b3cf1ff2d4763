"""The `phenomix` command: finds its subcommands and words their failures."""

import atexit
import gc
import logging
from importlib import import_module
from typing import Any

import click

from phenomix.cli.failures import guarded

# Each is the function of that name in the module of that name, in the order of a study.
COMMANDS = (
    "prepare",
    "download",
    "review",
    "fit",
    "predict",
    "onset",
    "history",
    "next-charts",
    "explain",
    "report",
    "validate",
    "select",
    "regress",
    "lca",
    "workflow",
    "example",
)
# The workflow's own steps, for its rules alone.
STEPS = ("study", "poster")
# New objects between two searches for cyclic garbage. Importing pandas and SciPy makes about 200,000 that all stay, and
# at Python's 700 the searches take a sixth of the time to score one patient.
GC_THRESHOLD = 50_000


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS + STEPS:
            return None
        name = cmd_name.replace("-", "_")
        return getattr(import_module(f"phenomix.cli.{name}"), name)

    def invoke(self, ctx: click.Context) -> Any:
        gc.set_threshold(GC_THRESHOLD)
        atexit.register(gc.freeze)  # Nor need they be searched once more at the end.
        logging.basicConfig(format="%(message)s")
        logging.getLogger("phenomix").setLevel(logging.INFO)
        with guarded():
            return super().invoke(ctx)


@click.group(cls=Commands)
@click.version_option(package_name="phenomix")
def main() -> None:
    """Find who has which disease in health records, from few labels or none."""
