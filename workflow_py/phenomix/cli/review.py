"""`phenomix review`."""

import getpass
import logging
import time
from pathlib import Path
from typing import Any

import click

from phenomix.cli import options


@click.command()
@click.argument("events", type=options.FILE)
@click.option("--condition", metavar="NAME", required=True, help="The disease to find.")
@click.option("--definition", metavar="TEXT", help="The case definition, shown beside each chart.")
@click.option("--seeds", type=options.FILE, help="Its words, codes or drugs: condition, token[, source].")
@click.option("--code-lists", type=options.FILE, help="Its codes: condition, code[, system].")
@click.option("--labels", type=options.FILE, multiple=True, help="Earlier labels or sheets. May be repeated.")
@click.option(
    "--sampling", type=click.Choice(["random", "case-control", "by-score"]), help="How those charts were chosen."
)
@click.option(
    "--defining-codes",
    type=click.Choice(["auto", "hide", "use"]),
    help="Whether to hide the codes that `prepare` made labels from, as in `fit`.",
)
@click.option("--encoder", metavar="DIR|none", help="The text encoder.  [default: that of `phenomix download`]")
@click.option("--reviewer", metavar="NAME", help="For a browser that has given no name.  [default: your login name]")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="The port on 127.0.0.1.  [default: a free one]")
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@click.option("--threads", type=click.IntRange(min=1), help="Threads for refitting.  [default: all cores but one]")
@click.option("--seed", type=click.IntRange(min=0), help="Random seed.  [default: 0]")
@options.output_folder("The study's folder.")
def review(
    events: Path,
    condition: str,
    definition: str | None,
    seeds: Path | None,
    code_lists: Path | None,
    labels: tuple[Path, ...],
    reviewer: str | None,
    port: int,
    no_browser: bool,
    threads: int | None,
    output: Path,
    **settings: Any,
) -> None:
    """Read charts in the browser, from a name to a validated cohort.

    Every answer is saved at once. Stop with Ctrl-C at any time, and the same command resumes.
    """
    started, log = time.monotonic(), logging.getLogger(__name__)

    from phenomix.app import server
    from phenomix.app.study import Study, read_given, require_ours
    from phenomix.io.tables import key
    from phenomix.models.estimator import thread_count
    from phenomix.records.cohort import Cohort
    from phenomix.text.encoder import encoder_folder

    def announce(address: str) -> None:
        click.echo(address)
        log.info("Open that address, and keep it to your reviewers: it shows patients' records.")
        if not no_browser:
            server.open_browser(output)

    condition = " ".join(condition.split())
    if key(condition) in ("", "patientid", "onset"):
        raise click.UsageError("A condition needs a name in words, such as 'heart failure'.")
    if settings["encoder"] and (folder := encoder_folder(settings["encoder"])):
        settings["encoder"] = str(folder.resolve())
    require_ours(output)
    with server.running_at(output) as address:
        if address:
            log.info("This study is already open, so any new options are not used.")
            announce(address)
            return
        with server.listen(port) as listener:
            log.info("Reading the records. Stop with Ctrl-C at any time: the same command resumes.")
            cohort = Cohort.from_events(events)
            given = read_given(condition, cohort.patients, seeds, code_lists, labels)
            study = Study(output)
            study.begin(condition, cohort.patients, given | {k: v for k, v in settings.items() if v is not None})
            if definition is not None and definition != study.store["definition_given"]:  # It may be edited later.
                study.store["definition"] = study.store["definition_given"] = definition
            reviewer = reviewer or getpass.getuser()
            server.serve(study, events, cohort, listener, reviewer, threads or thread_count(-2), started, announce)
