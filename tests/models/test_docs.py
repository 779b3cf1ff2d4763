import re
from pathlib import Path

from models.themes import simulate

ROOT = Path(__file__).parents[2]


def test_the_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    events, truth = simulate()
    events.to_csv("events.csv", index=False)
    truth[:60].to_csv("labels.csv")
    for page, n_conditions in (("README.md", 1), ("docs/methods/ss3m.md", 3)):
        names = {}
        exec(*re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL), names)
        assert names["scores"].shape == (len(truth), n_conditions)


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", ROOT / "results/README.md", *(ROOT / "docs").rglob("*.md")]:
        for file, section in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            if section:
                headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
                assert section in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings], section
