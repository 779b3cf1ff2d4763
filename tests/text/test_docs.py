from phenomix.text.lists import PATTERN_LISTS, TABLES


def test_the_examples_of_notes_md(follow):
    names = follow("methods/notes.md")
    contexts = names["found"].groupby("token")["context"].agg(list)
    assert contexts[["diabetes", "type 2", "asthma"]].tolist() == [["negated", "family"], ["family"], ["affirmed"]]
    assert "no_gout" in names["cohort"].tokens["notes"]


def test_every_list_is_explained(request):
    page = (request.config.rootpath / "docs/methods/notes.md").read_text(encoding="utf-8")
    assert [name for name in (*PATTERN_LISTS, *TABLES) if f"`{name}`" not in page] == []
