"""The `phenomix` command: finds its subcommands and words their failures."""

import logging
from importlib import import_module
from typing import Any

import click

from phenomix.cli.failures import guarded
from phenomix.cli.startup import collect_garbage_seldom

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


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS + STEPS:
            return None
        name = cmd_name.replace("-", "_")
        return getattr(import_module(f"phenomix.cli.{name}"), name)

    def invoke(self, ctx: click.Context) -> Any:
        collect_garbage_seldom()
        logging.basicConfig(format="%(message)s")
        logging.getLogger("phenomix").setLevel(logging.INFO)
        with guarded():
            return super().invoke(ctx)


@click.group(cls=Commands)
@click.version_option(package_name="phenomix")
def main() -> None:
    """Find who has which disease in health records, from few labels or none."""
