"""The ratings here are made up to test the arithmetic. They describe no phenotype and no rater."""

import html
import json
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score

from phenomix import MC3M, SS3M, InputError
from phenomix.report.wordclouds import Phenotypes
from phenomix.study.expert_review.kit import write_kit
from phenomix.study.expert_review.ratings import QUESTIONS, read_ratings, write_figure3
from phenomix.study.ss3m.bars import simulate_bars
from phenomix.study.ss3m.coherence import mean_npmi

CONDITIONS = ["Asthma", "Sjögren <script>", "=1+1"]

# Stands in for a rater: notes what is on show at each step, and leaves the notes and the saved file in the page.
RATER = """<script>
const shown = form => form.elements.match.hidden ? "" : form.elements.truth.value;
const seen = {};
for (const form of document.forms) {
  const confirm = () => form.querySelector("button").click();
  form.elements.coherence.value = "4";
  confirm();
  const early = shown(form);
  form.elements.granularity.value = "mixture";
  form.elements.own_label.value = '=a, "b"';
  confirm();
  seen[form.id] = [early, shown(form), form.elements.own_label.matches(":disabled")];
  if (shown(form)) [form.elements.matches_phenotype.value, form.elements.matches_own_label.value] = ["2", "no"];
}
const file = csv();
window.confirm = () => true;
document.getElementById("clear").click();
const left = [...document.forms].map(form => answers(form).join("") + shown(form)).join("") + localStorage.getItem(KIT);
document.body.textContent = JSON.stringify({ seen, file, left });
</script>"""


@pytest.fixture(scope="module")
def models():
    cohort, truth = simulate_bars(0, 200)
    labels = truth.iloc[:, :3].set_axis(CONDITIONS, axis="columns")
    settings = {"n_phenotypes": 6, "n_sweeps": 10, "n_jobs": 1}
    return {"ss3m": SS3M(**settings).fit(cohort, labels), "mc3m": MC3M(**settings).fit(cohort)}


@pytest.fixture(scope="module")
def review(models, tmp_path_factory):
    folder = tmp_path_factory.mktemp("review")
    for name, model in models.items():
        model.save(folder / name)
    write_kit({name: folder / name for name in models}, folder / "data", 0, folder)
    return folder


@pytest.fixture
def key(review):
    key = pd.read_csv(next((review / "keys").iterdir()), index_col="item")
    return key.assign(phenotype=key["phenotype"].str.removeprefix("'"))


def rate(key, seed):
    rng = np.random.default_rng(seed)
    sheet = pd.DataFrame(
        {name: rng.choice(options, len(key)) for name, (_, options, _) in QUESTIONS.items()}, key.index
    )
    sheet.loc[key["model"] == "mc3m", ["matches_phenotype", "matches_own_label"]] = ""
    return sheet


def test_the_kit_gives_away_neither_model_nor_label(review, key):
    page = re.sub(r'src="data:[^"]*"', "", (review / "kit.html").read_text())
    assert key["model"].value_counts().tolist() == [3, 3]
    assert not re.search("ss3m|mc3m|Asthma|Sjögren", page, re.IGNORECASE)
    assert len(set(map(len, re.findall('data-sealed="([^"]*)"', page)))) == 1


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_in_a_browser_the_label_shows_only_after_the_blind_answers(review, key, tmp_path):
    (tmp_path / "kit.html").write_text((review / "kit.html").read_text().replace("</body>", RATER + "</body>"))
    command = ["chromium", "--headless", "--no-sandbox", "--disable-background-networking", "--dump-dom"]
    command += [f"--user-data-dir={tmp_path / 'browser'}", (tmp_path / "kit.html").as_uri()]
    page = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    result = json.loads(html.unescape(re.search("<body>(.*)</body>", page, re.DOTALL)[1]))
    truth = key["phenotype"].where(key["model"] == "ss3m", "")
    assert result["seen"] == {item: ["", label, True] for item, label in truth.items()}
    assert result["left"] == "{}"  # The next rater at this computer sees nothing of the last.
    (tmp_path / "rater.csv").write_text(result["file"])
    assert set(pd.read_csv(tmp_path / "rater.csv")["own_label"]) == {'\'=a, "b"'}
    ratings = read_ratings([tmp_path / "rater.csv"], review / "keys")
    assert ratings[list(QUESTIONS)].sum().tolist() == [4 * 6, 2 * 6, 2 * 3, 1 * 3]


def test_figure3_has_cohens_kappa_however_a_file_was_saved(review, key, tmp_path):
    first, second = rate(key, 1), rate(key, 2)
    first.to_csv(tmp_path / "a.csv")
    second[::-1].map(str.upper).rename(columns=str.title).to_csv(tmp_path / "b.csv", sep=";", encoding="utf-8-sig")
    write_figure3([tmp_path / "a.csv", tmp_path / "b.csv"], review)
    found = pd.read_csv(review / "agreement.csv", index_col="question")["kappa"]
    for question in QUESTIONS:
        asked = first[question] != ""
        assert found[question] == pytest.approx(
            cohen_kappa_score(first[question][asked], second[question][asked]), abs=1e-4
        )
    write_figure3([tmp_path / "a.csv"], review)
    assert pd.read_csv(review / "agreement.csv")["kappa"].isna().all()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda sheet: sheet.assign(coherence="6"), r"b\.csv, row 2.*1 to 5"),
        (lambda sheet: sheet.assign(granularity="maybe"), "one of non-disease"),
        (lambda sheet: sheet.rename(index=lambda item: "x" + item), "not in the kit"),
        (lambda sheet: pd.concat([sheet, sheet]), "duplicate"),
        (lambda sheet: sheet.map(lambda _: ""), "no answers"),
    ],
)
def test_a_spoilt_file_is_named(review, key, tmp_path, spoil, message):
    rate(key, 1).to_csv(tmp_path / "a.csv")
    spoil(rate(key, 2)).to_csv(tmp_path / "b.csv")
    with pytest.raises(InputError, match=message):
        read_ratings([tmp_path / "a.csv", tmp_path / "b.csv"], review / "keys")


def test_npmi_runs_from_never_together_to_always():
    a, b = np.array([1, 1, 0, 0]), np.array([1, 0, 1, 0])
    assert [mean_npmi(np.c_[a, other]) for other in (1 - a, b, a)] == pytest.approx([-1, 0, 1])
    assert mean_npmi(np.c_[a, [1, 1, 1, 0], 0 * a]) == pytest.approx(np.log(0.5 / 0.375) / np.log(2))


def test_a_cloud_has_the_papers_colours_and_no_rare_token(models, monkeypatch):
    model = models["ss3m"]

    def main_colours():
        bands = np.split(np.asarray(Phenotypes(model).cloud("Asthma").convert("RGB"), dtype=int), 3)
        return [band.sum(axis=(0, 1)).argmax() if band.min() < 200 else None for band in bands]

    assert main_colours() == [0, 1, 2]
    monkeypatch.setattr(model, "vocabulary_", model.vocabulary_.assign(rare=model.vocabulary_["source"] == "labs"))
    assert Phenotypes(model).top_tokens("Asthma", 15)["labs"] == {}
    assert main_colours() == [0, None, 2]
