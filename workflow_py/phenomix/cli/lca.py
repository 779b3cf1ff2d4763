"""`phenomix lca`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from phenomix.cli import options

if TYPE_CHECKING:
    from phenomix import LatentClassModel

FILES = (
    "summary.csv",
    "patients.csv",
    "checks.csv",
    "comparison.csv",
    "selection.csv",
    "report.html",
    "model.phenomix",
)


def names(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> list[str]:
    return [name.strip() for value in values for name in value.split(",") if name.strip()]


def pairs(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> list[list[str]]:
    return [names(context, parameter, (value,)) for value in values]


def columns(flag: str, what: str) -> Any:
    return click.option(flag, metavar="A,B", multiple=True, callback=names, help=what)


@click.command(short_help="Find a condition in a table of biomarkers and codes, without labels.")
@click.argument("table", type=options.FILE)
@columns("--biomarkers", "Columns of numbers, or of limits such as <5.7. A blank was not measured.")
@columns("--indicators", "Columns of 1/0, yes/no, true/false or 1/2, or of levels without order.")
@columns("--ordinal", "Columns of ordered levels, as whole numbers.")
@columns("--counts", "Columns that count events.")
@columns("--covariates", "Columns of numbers or categories, such as age and sex.")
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
@click.option(
    "--classes",
    metavar="3|2-5",
    default="2",
    show_default=True,
    help="The number of classes, or a range to choose from.",
)
@click.option("--select", is_flag=True, help="Fit only the columns that tell the classes apart.")
@click.option("--plain", is_flag=True, help="Fit the model as stated, and do not look for extensions.")
@click.option("--random-effect", is_flag=True, help="Include a patient-level random effect, such as use of care.")
@click.option(
    "--pair", "pairs", metavar="A,B", multiple=True, callback=pairs, help="Two dependent columns. May be repeated."
)
@columns("--skewed", "Biomarkers that are not normal within a class.")
@click.option("--weights", metavar="COLUMN", help="How many patients each row stands for.")
@click.option("--survey-weights", metavar="COLUMN", help="Sampling weights, for design-based intervals.")
@click.option("--survey-strata", metavar="COLUMN", help="The survey's strata.")
@click.option("--survey-clusters", metavar="COLUMN", help="The survey's primary sampling units.")
@click.option(
    "--method",
    type=click.Choice(["vb", "hmc", "cavi", "mle"]),
    default="vb",
    show_default=True,
    help="The method of inference.",
)
@click.option(
    "--prior",
    "priors",
    metavar="STATEMENT",
    multiple=True,
    help="Such as 'sensitivity[C] ~ beta(8, 2)' or 'shift[A] <= -3'. May be repeated.",
)
@click.option("--preset", type=click.Choice(["hubbard"]), help="The priors of Hubbard et al., for diabetes.")
@click.option("--draws", "n_draws", type=int, default=4000, show_default=True, help="Posterior draws.")
@options.seed
@options.output_folder(f"A folder for {', '.join(FILES)}.", FILES)
def lca(
    table: Path,
    covariates: list[str],
    covariates_in: list[str],
    classes: str,
    weights: str | None,
    seed: int,
    output: Path,
    **settings: Any,
) -> None:
    """Find a condition in a table of biomarkers and codes, without labels.

    TABLE has a row for each patient. The model is a Bayesian latent class model.
    """
    import pandas as pd

    from phenomix.io.output import atomic_folder
    from phenomix.io.tables import write_table
    from phenomix.models.latent_class.model import LatentClassModel
    from phenomix.report.latent_class import write_report

    model = LatentClassModel(
        covariates=dict.fromkeys(covariates_in, covariates) if covariates else (),
        n_classes=int(classes) if classes.isdecimal() else classes,
        random_state=seed,
        **{name: value for name, value in settings.items() if value not in ([], ())},
    )
    scores = model.fit_predict_proba(table, sample_weight=weights)
    with atomic_folder(output) as folder:
        summary, patients, checks, comparison, selection, report, saved = (folder / name for name in FILES)
        write_table(model.summary_, summary)
        write_table(pd.DataFrame(scores), patients)
        write_table(model.checks_, checks)
        write_table(model.comparison_, comparison)
        if model.selection_ is not None:
            write_table(model.selection_, selection)
        write_report(model, report)
        model.save(saved)
    if model.selection_ is None:
        (output / selection.name).unlink(missing_ok=True)  # An earlier run's would pass for this one's.
    if len(model.comparison_) > 1:
        shown = model.comparison_.drop(columns=["extensions", "chosen"])
        click.echo(shown.to_string(index=False, float_format="{:.3f}".format, na_rep=""))
    click.echo(
        f"{_headline(model)} among {model.n_patients_:,} patients, by {model.method_}. See {output / 'report.html'}."
    )


def _headline(model: "LatentClassModel") -> str:
    if (model.checks_.query("check == 'one class'")["result"] == "failed").any():
        return "No classes were found"
    shares = 100 * model.summary_.query("quantity == 'prevalence'")[["mean", "lower", "upper"]].to_numpy()
    if model.n_classes_ == 2:
        return "Prevalence {:.3g}% (95% interval {:.3g}% to {:.3g}%)".format(*shares[0])
    return f"{model.n_classes_} class(es) of {', '.join(f'{share:.3g}%' for share in shares[:, 0])}"
