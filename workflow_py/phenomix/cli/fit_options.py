"""What the commands that fit or score a model of events share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click


def prevalence(what: str) -> Callable[[Any], Any]:
    return click.option("--prevalence", metavar="[NAME=]SHARE", multiple=True, callback=_shares, help=what)


def share(text: str) -> float:
    """From 0.02 or 2%."""
    return float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)


def _shares(context: click.Context, option: click.Option, given: tuple[str, ...]) -> float | dict[str, float] | None:
    stated = {}
    for text in given:
        name, _, number = text.rpartition("=")
        try:
            stated[name.strip()] = share(number)
        except ValueError:
            raise click.BadParameter(f"{text!r} is not like 0.03, 3% or 'heart failure=0.03'.") from None
    if len(stated) < len(given) or ("" in stated and len(stated) > 1):
        raise click.BadParameter("give one number for all conditions, or NAME=number once for each.")
    return stated.get("", stated or None)


def scorer(path: Path, threads: int | None, source_check: bool) -> Any:
    """A stored model, set to score as the command was told to."""
    from phenomix.models.store import load

    model = load(path)
    settings = {"n_jobs": threads, "check_sources": source_check}
    return model.set_params(**{name: settings[name] for name in settings.keys() & model.get_params().keys()})
