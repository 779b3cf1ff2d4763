"""phenomix lca"""

from pathlib import Path

import click

from phenomix.cli import options

FILES = ("summary.csv", "patients.csv", "checks.csv", "report.html", "model.phenomix")


def names(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> list[str]:
    return [name.strip() for value in values for name in value.split(",") if name.strip()]


@click.command(short_help="Find one condition in a table of biomarkers and codes, without labels.")
@click.argument("table", type=options.FILE)
@click.option("--biomarkers", metavar="A,B", multiple=True, callback=names, help="Numbers; blank is not measured.")
@click.option("--indicators", metavar="C,D", multiple=True, callback=names, help="1/0, yes/no or true/false.")
@click.option("--covariates", metavar="E,F", multiple=True, callback=names, help="Numbers or categories.")
@click.option(
    "--covariates-in",
    metavar="PARTS",
    multiple=True,
    default=["phenotype,availability"],
    show_default=True,
    callback=names,
    help="Any of phenotype, availability, biomarkers and indicators.",
)
@click.option("--known", metavar="COLUMN", help="The status of patients whose charts were read; blank for the rest.")
@click.option("--weights", metavar="COLUMN", help="How many patients each row stands for.")
@click.option("--method", type=click.Choice(["vb", "hmc", "cavi", "mle"]), default="vb", show_default=True)
@click.option(
    "--prior",
    "priors",
    metavar="STATEMENT",
    multiple=True,
    help="Such as 'sensitivity[C] ~ beta(8, 2)' or 'shift[A] <= -3'. May be repeated.",
)
@click.option("--preset", type=click.Choice(["hubbard"]), help="The priors of Hubbard et al., for diabetes.")
@click.option("--draws", type=int, default=4000, show_default=True, help="Posterior draws.")
@options.seed
@options.output(f"A folder for {', '.join(FILES)}.")
def lca(
    table: Path,
    biomarkers: list[str],
    indicators: list[str],
    covariates: list[str],
    covariates_in: list[str],
    known: str | None,
    weights: str | None,
    method: str,
    priors: tuple[str, ...],
    preset: str | None,
    draws: int,
    seed: int,
    output: Path,
) -> None:
    """Fit a Bayesian latent class model to TABLE, which has a row a patient."""
    from phenomix.io.output import atomic_folder
    from phenomix.io.tables import write_table
    from phenomix.models.latent_class.model import LatentClassModel
    from phenomix.report.latent_class import write_report

    if output.is_file():
        raise click.UsageError(f"{output} is a file. Give a folder for the output.")
    for name in FILES:
        options.spare(output / name, table)
    places = dict.fromkeys(covariates_in, covariates) if covariates else {}
    model = LatentClassModel(biomarkers, indicators, places, known, method, list(priors), preset, draws, seed)
    model.fit(table, sample_weight=weights)
    with atomic_folder(output) as folder:
        summary, patients, checks, report, saved = (folder / name for name in FILES)
        write_table(model.summary_, summary)
        write_table(model.predict_proba(table).to_frame(), patients)
        write_table(model.checks_, checks)
        write_report(model, report)
        model.save(saved)
    mean, lower, upper = 100 * model.summary_.loc[0, ["mean", "lower", "upper"]]
    click.echo(
        f"Prevalence {mean:.3g}% (95% interval {lower:.3g}% to {upper:.3g}%) among {model.n_patients_:,} patients, "
        f"by {model.method_}. See {output / 'report.html'}."
    )
