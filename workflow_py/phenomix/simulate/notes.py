"""Simulated notes that name one disease in many ways, only some of which say that the patient has it.

A language model wrote the sentences, as it did the reader's cues, so they test the path from notes to scores and not
how well the cues cover real language.
"""

import numpy as np
import pandas as pd

DISEASE = "diabetes"
SHARES = {"case": 0.15, "denies": 0.2, "relative": 0.15, "hypothetical": 0.05, "other disease": 0.03, "silent": 0.42}
MENTIONS = {
    "case": [
        "Known diabetes, followed in clinic.",
        "No fever, but her diabetes is poorly controlled.",
        "Past medical history:\n- gout\n- Diabetes\n",
        "\nAsthma: No\nDiabetes: Yes\n",
        "\n[x] Diabetes [ ] Stroke\n",
        "He has T2DM.",
        "No change in his diabetes.",
    ],
    "denies": [
        "No history of diabetes.",
        "Denies asthma, gout, stroke, migraine, seizures, kidney stones, heart disease or diabetes.",
        "Diabetes was ruled out.",
        "\nDiabetes: No\nAsthma: Yes\n",
        "\n[ ] Diabetes [x] Gout\n",
        "She has never been diagnosed with high cholesterol or with\ndiabetes.",
        "<p>Negative for <b>diabetes</b></p>",
    ],
    "relative": [
        "His mother has diabetes.",
        "\nFAMILY HISTORY:\nDiabetes\nStroke\n\n",
        "Diabetes in her father.",
        "Family history of stroke and diabetes.",
        "\nFamily history: diabetes (sister)\n",
    ],
    "hypothetical": ["At risk of diabetes.", "Will screen for diabetes.", "Rule out diabetes."],
    "other disease": ["Central diabetes insipidus."],
    "silent": [""],
}
SIGNS = ["Takes metformin.", "Uses insulin.", "Glucose is high.", "Reports thirst.", "Has neuropathy."]
SIGN_RATES = 0.3, 0.03  # In cases, and in everybody else.
UNWRITTEN = 0.05  # The share of cases whose notes do not name the disease.
OTHER_FINDINGS = (  # noqa: SIM905
    "cough headache nausea rash wheezing fatigue dizziness constipation insomnia anxiety eczema anemia arthritis "
    "reflux sinusitis tinnitus edema tremor cataract hernia"
).split()


def simulate_notes(n_patients: int, seed: int = 0) -> tuple[pd.DataFrame, pd.Series]:
    """An events table with a note for each patient, and each patient's kind, which is a key of SHARES."""
    rng = np.random.default_rng(seed)
    ids = pd.Index([f"{number:06}" for number in range(n_patients)], name="patient_id")
    kinds = pd.Series(rng.choice(list(SHARES), n_patients, p=list(SHARES.values())), ids, name="kind")
    notes = []
    for kind in kinds:
        findings = rng.choice(OTHER_FINDINGS, rng.integers(3, 9), replace=False)
        sentences = [f"{rng.choice(['Reports', 'Has', 'No'])} {finding}." for finding in findings]
        sentences += [sign for sign in SIGNS if rng.random() < SIGN_RATES[kind != "case"]]
        if kind != "case" or rng.random() > UNWRITTEN:
            sentences.append(rng.choice(MENTIONS[kind]))
        notes.append(" ".join(rng.permutation(sentences)))
    return pd.DataFrame({"patient_id": ids, "source": "notes", "text": notes}), kinds
