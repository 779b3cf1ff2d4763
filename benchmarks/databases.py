"""One simulated hospital as OMOP in CSV, PostgreSQL and SQLite, and as FHIR: CPU time and memory of `prepare`."""

import resource
import sys
import tempfile
from pathlib import Path

import click
import psutil
from common import command, heading, row

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from sources import formats, postgres


def cpu_seconds() -> float:
    """Of the child processes that have ended."""
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def server_seconds(server: postgres.Server) -> float:
    """Of the server's sessions that have ended."""
    times = psutil.Process(int((server.folder / "data/postmaster.pid").read_text().split()[0])).cpu_times()
    return times.children_user + times.children_system


def prepared(place: object, format: str, output: Path, *options: str) -> tuple[float, float]:
    """CPU seconds and peak gigabytes."""
    before = cpu_seconds()
    _, peak = command("prepare", place, "--format", format, "--ccs", 108, "--threads", 1, "-o", output, *options)
    return cpu_seconds() - before, peak


@click.command(help=__doc__)
@click.option("--patients", default=100_000, show_default=True, help="Each has about 50 rows or resources.")
@click.option("--only", multiple=True, type=click.Choice(["csv", "postgresql", "sqlite", "fhir"]), help="Default: all.")
def main(patients: int, only: tuple[str, ...]) -> None:
    def report(name: str, n_rows: int, seconds: float, peak: float) -> None:
        row(name, f"{n_rows:,}", seconds, f"{n_rows / seconds:,.0f}", peak)

    hospital = formats.simulate(patients, seed=0, labs=14, drugs=5, diagnoses=4, notes=0.5)
    heading(f"{patients:,} simulated patients", "Rows or resources", "CPU seconds", "A second", "Peak GB")
    with tempfile.TemporaryDirectory() as name:
        folder, output = Path(name), Path(name, "out")
        n_rows = formats.write_files(hospital, "omop", folder / "omop")
        if "csv" in only or not only:
            report("OMOP, CSV", n_rows, *prepared(folder / "omop", "omop", output))
        if "postgresql" in only or not only:
            with postgres.server() as server:
                server.load("cdm", (folder / "omop").iterdir())
                with server.connect() as connection:
                    connection.execute("VACUUM ANALYZE")
                before = server_seconds(server)
                seconds, peak = prepared(server.url("admin"), "omop", output, "--schema", "cdm")
                report("OMOP, PostgreSQL", n_rows, seconds, peak)
                report("The same, with the server's time", n_rows, seconds + server_seconds(server) - before, peak)
        if "sqlite" in only or not only:
            url = formats.write_sqlite(folder / "omop", folder / "cdm.db")
            report("OMOP, SQLite", n_rows, *prepared(url, "omop", output))
        if "fhir" in only or not only:
            n_resources = formats.write_files(hospital, "fhir", folder / "fhir")
            report("FHIR", n_resources, *prepared(folder / "fhir", "fhir", output))


if __name__ == "__main__":
    main()
