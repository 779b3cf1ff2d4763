"""The context of words in sentences written for these tests."""

import pytest

from phenomix import InputError, annotate
from phenomix.text.markup import plain_text
from phenomix.text.reader import Reader, default_reader

SIGNS = {"+": "affirmed", "-": "negated", "@": "family", "?": "hypothetical"}
LONG_LIST = ", ".join(f"sign{letter}" for letter in "abcdefghijklmnopqrstuvwxyz")

ENGLISH = [
    ("No history of diabetes.", "-diabetes"),
    ("His mother has diabetes and he has asthma.", "@diabetes +asthma"),
    ("Diabetes in her father. Gout (brother).", "@diabetes @gout"),
    ("Brought in by his mother for asthma. Mother reports fever.", "+asthma +fever"),
    ("Denies fever, but has cough.", "-fever +cough"),
    ("No fever, cough is worse", "-fever +cough"),
    ("He does not smoke and has asthma.", "-smoke +asthma"),
    (f"Denies {LONG_LIST} or gout. Asthma.", "-signa -signz -gout +asthma"),
    ("Pneumonia was ruled out. CT ruled out embolism.", "-pneumonia +ct -embolism"),
    ("Admitted with angina and infarction was ruled out", "+angina -infarction"),
    ("Fever, chills and cough are absent.", "-fever -chills -cough"),
    ("Cultures negative. Negative troponin.", "-cultures -troponin"),
    ("No change in the effusion. Gram negative rods. Not only fever.", "+effusion +rods +fever"),
    ("No appetite, and I could not sleep.", "+appetite +sleep"),
    ("The headache resolved.", "+headache"),
    ("Pneumonia cannot be excluded. Return if fever develops. Rule out sepsis.", "?pneumonia ?fever ?sepsis"),
    ("Cough (no fever) and wheezing", "+cough -fever +wheezing"),
    ("No growth of E. coli or yeast", "-coli -yeast"),
    ("Hepatitis A negative. Not on insulin for his diabetes.", "-hepatitis -insulin +diabetes"),
    ("Non-Hodgkin lymphoma", "-hodgkin +lymphoma"),
    ("He has no known drug allergies.", "-allergies"),
]
LAYOUT = [
    ("Asthma: No\nDiabetes: Yes\nStroke: No\nGout: Yes", "-asthma +diabetes -stroke +gout"),
    ("Asthma: No Diabetes: Yes Stroke: No Gout: Yes", "-asthma +diabetes -stroke +gout"),
    ("asthma: no, diabetes: yes; gout - no", "-asthma +diabetes -gout"),
    ("Asthma\tNo\r\nDiabetes\tYes", "-asthma +diabetes"),
    ("Asthma No Diabetes Yes Gout No", "-asthma +diabetes -gout"),
    ("Asthma:\nNo\nDiabetes:\nYes", "-asthma +diabetes"),
    ("Ever had asthma? No. Ever had gout? Yes.", "-asthma +gout"),
    ("Gout .... No\nAsthma: not diagnosed\n[N] Stroke [Y] Angina", "-gout -asthma -stroke +angina"),
    ("Asthma (child, adult): No\nSeen by (___) for gout", "-asthma +gout"),
    ("Lungs: no wheezes", "+lungs -wheezes"),
    ("[ ] Asthma [x] Diabetes\n( ) Gout", "-asthma +diabetes -gout"),
    ("Asthma ☐ Diabetes ☑", "-asthma +diabetes"),
    ("Asthma [ ] Yes [X] No\nGout: ☒ Yes ☐ No\n☐ Yes ☒ No Stroke", "-asthma +gout -stroke"),
    ("Denies:\n- fever\n- chills\nCough for days", "-fever -chills +cough"),
    ("Denies chest\npain, palpitations or\nSyncope. Gout.", "-pain -syncope +gout"),
    ("No rash\nWheezing today", "-rash +wheezing"),
    ("no fever at any time\n\ncough", "-fever +cough"),
    ("FAMILY HISTORY:\nDiabetes\nCardiac: angina\nASSESSMENT: gout", "@diabetes @angina +gout"),
    ("Family History: stroke.\nAllergies: penicillin\nMedications: metformin", "@stroke ?penicillin +metformin"),
    ("Family history: stroke. Patient has gout.", "@stroke +gout"),
    ("Family history: No\nAsthma: Yes", "+asthma"),
    ("Problems:\nAsthma\nAllergies\nGout", "+allergies +gout"),
]
OTHER_LANGUAGES = [
    ("Niega fiebre, tos y disnea pero refiere dolor.", "-fiebre -tos -disnea +dolor"),
    ("Sin edemas, con disnea. Urocultivo negativo. Se descarta neumonía.", "-edemas +disnea -urocultivo -neumonia"),
    ("No recibe tratamiento con insulina.", "-insulina"),
    ("Madre con diabetes. Acudir si presenta fiebre.", "@diabetes ?fiebre"),
    (
        "Asma: No\nGota: Sí\nAntecedentes familiares: cáncer\nAntecedentes personales: ictus",
        "-asma +gota @cancer +ictus",
    ),
    ("Pas de fièvre ni de toux, mais une dyspnée.", "-fievre -toux +dyspnee"),
    ("Il n'a pas d\u2019asthme. Absence d'épanchement. L'embolie est exclue.", "-asthme -epanchement -embolie"),
    ("Sa mère est diabétique. Consulter en cas de fièvre.", "@diabetique ?fievre"),
    ("Asthme : Non\nDiabète : Oui", "-asthme +diabete"),
    ("Pas de goutte, pas d'asthme, tabagisme actif.", "-goutte -asthme +tabagisme"),
    ("Son asthme est stable.", "+asthme"),
    ("The patient is here with a cough. Niega fiebre y dolor.", "+cough -fiebre"),
    ("Paciente com dor no peito.", "+peito"),
    ("Kein Fieber, die Mutter hat Diabetes.", "+fieber +diabetes"),
]
MARKUP = [
    "<html><style>p {color: navy}</style><p class='a'>M&eacute;ni&egrave;re&nbsp;disease</p><div>No rash</div>Cough",
    r"{\rtf1\ansi{\fonttbl{\f0\fswiss Tahoma;}}\pard\f0\fs20 M\'e9ni\'e8re disease\par No rash\par Cough\par}",
    "<p>M<b>é</b>nière\n  disease<table><tr><td>Rash</td>\n<td>No</td></tr><tr><td><p>Cough</p></td><td>Yes</td>",
    "Me\u0301nie\u0300re dis\N{SOFT HYPHEN}ease<br>No rash<br>Cough<script>var fever</script>",
    "MENIERE DISEASE. No rash. Cough.",
]


@pytest.mark.parametrize(("note", "expected"), ENGLISH + LAYOUT + OTHER_LANGUAGES)
def test_context(note, expected):
    found = annotate(note).set_index("token")["context"]
    assert {word[1:]: found[word[1:]] for word in expected.split()} == {w[1:]: SIGNS[w[0]] for w in expected.split()}


@pytest.mark.parametrize("note", MARKUP)
def test_markup_and_accents_give_the_tokens_of_plain_text(note):
    assert default_reader().tokens(note) == ["meniere", "disease", "no_rash", "cough"]


def test_comparisons_are_no_markup():
    note = "Sodium <b and potassium >5, platelets <a hundred, K > 3"
    assert plain_text(note) == note


@pytest.mark.parametrize(
    ("note", "expected"),
    [
        ("Type II diabetes", "type 2|type|diabetes"),
        ("hepatitis B, stage IIIb", "hepatitis b|hepatitis|stage 3b|stage"),
        ("influenza a week ago, grade 2/6, type 2 days", "influenza|week|ago|grade|type|days"),
        ("Severe AS as seen; ALL, all over", "severe|as|seen|all"),
        ("HISTORY OF THE ILLNESS AT 10 AM", "history|illness"),
        ("BP 120/80 on 3/4/2020, 5mg, HbA1c 7.2, MRN A1234567 [**Name 12**]", "bp|hba1c|mrn"),
        ("diabetes insipidus", "diabetes insipidus|insipidus"),
        ("portal HTN", "portal hypertension|portal"),
        ("no CHF", "no_congestive|no_heart|no_failure|no_chf"),
        ("El dolor de la pierna", "dolor|pierna"),
        ("हृदय विफलता, острый", "हृदय|विफलता|острый"),
    ],
)
def test_words(note, expected):
    assert default_reader().tokens(note) == expected.split("|")


def test_places_are_in_characters():
    note = "Él niega 😀 cefalea y fièvre"
    found = annotate(note)
    assert list(found) == ["start", "end", "token", "context"]
    assert [note[start:end] for start, end in zip(found["start"], found["end"], strict=True)] == ["cefalea", "fièvre"]
    assert annotate("").empty


@pytest.mark.parametrize(
    "note",
    ["type 2 diabetes", "Type II Diabetes", "diabetes mellitus, type 2", "T2DM", "type-2\ndiabetes", "DM type 2"],
)
def test_a_sought_phrase_in_its_usual_forms(note):
    reader = default_reader().seeking(["Type 2 diabetes", "type 1 diabetes"])
    tokens = reader.tokens("She has long had " + note)
    assert tokens.count("type 2 diabetes") == 1 and "type 1 diabetes" not in tokens


def test_a_phrase_does_not_cross_punctuation():
    assert "heart failure" not in default_reader().seeking(["heart failure"]).tokens("Normal heart. Failure to thrive")


def test_a_user_adds_cues_and_a_language(write):
    cues = '[english]\nnegated_after = ["zero signs of"]\n[german]\nnegated_after = ["{kein|keine}"]\n'
    reader = Reader.from_json(Reader.default(write("cues.toml", "\ufeff" + cues)).to_json())
    assert reader.tokens("Zero signs of gout. No rash") == ["no_gout", "no_rash"]
    assert reader.tokens("Kein Fieber") == ["no_fieber"]


@pytest.mark.parametrize(
    ("cues", "message"),
    [
        ("negated_after = []", "under no language"),
        ("[englsh]", "Did you mean 'english'"),
        ("[english]\nnegated = []", "Choose from"),
        ("[english]\nturn = 'but'", "not laid out"),
        ("[english]\nturn = ['{a|b']", "never closed"),
        ("[english]\nturn = ['<nothing>']", "lacks"),
        (f"[english]\nturn = ['{'{a|b}' * 30}']", "spellings"),
        ("[english", "not TOML"),
    ],
)
def test_a_faulty_cue_file(write, cues, message):
    with pytest.raises(InputError, match=message):
        Reader.default(write("cues.toml", cues))
