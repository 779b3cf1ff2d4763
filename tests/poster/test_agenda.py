import numpy as np
import pandas as pd
from click.testing import CliRunner

from phenomix.cli.main import main


def test_selection_finds_the_posters_labs_and_both_samplers_agree(tmp_path):
    arguments = ["poster", "latent-class-agenda", "--patients", "4000", "-o", str(tmp_path)]
    assert CliRunner().invoke(main, arguments, catch_exceptions=False).exit_code == 0
    selection = pd.read_csv(tmp_path / "selection.csv").set_index("variable")
    assert (selection.loc[["glucose", "hba1c", "metformin", "insulin"], "role"] == "informative").all()
    assert (selection["role"] != selection["truth"]).sum() <= 2
    for _, rows in pd.read_csv(tmp_path / "marginalisation.csv").groupby("evidence"):
        error = (rows["upper"] - rows["lower"]).mean() / 4 * np.sqrt((1 / rows["ess"]).sum())
        assert np.ptp(rows["prevalence"]) < 4 * error
