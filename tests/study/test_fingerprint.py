import shutil
from importlib.machinery import EXTENSION_SUFFIXES

import pytest

from phenomix.study.fingerprint import PACKAGE, code_hash
from phenomix.study.ss3m.grid import MODELS

JOBS = {
    "hospital": ["simulate.hospital"],
    "knn": ["study.ss3m.cell", MODELS["knn"].module],
    "ss3m": ["study.ss3m.cell", MODELS["ss3m"].module],
    "phenotyper": ["study.ss3m.cell", MODELS["phenotyper"].module],
    "tables": ["study.ss3m.tables"],
    "kit": ["study.expert_review.kit"],
}


@pytest.mark.parametrize(
    ("file", "addition", "affected"),
    [
        ("study/ss3m/baselines.py", "x = 1", {"knn"}),
        ("models/phenotyper/model.py", "x = 1", {"phenotyper"}),
        (f"_kernel{EXTENSION_SUFFIXES[0]}", "x", set(JOBS) - {"hospital"}),
        ("simulate/hospital.yaml", "x: 1", {"hospital"}),
        ("report/templates/base.html", "<hr>", {"kit"}),
        ("io/tables.py", "x = 1", set(JOBS)),
        ("io/tables.py", "# A comment.", set()),
    ],
)
def test_a_change_reaches_the_jobs_that_use_the_file_and_no_others(tmp_path, file, addition, affected):
    copy = shutil.copytree(PACKAGE, tmp_path / "phenomix", ignore=shutil.ignore_patterns("__pycache__"))
    with (copy / file).open("a") as stream:
        stream.write(f"\n{addition}\n")
    changed = {job for job, modules in JOBS.items() if code_hash(*modules, package=copy) != code_hash(*modules)}
    assert changed == affected


def test_a_misspelt_module_is_an_error():
    with pytest.raises(ModuleNotFoundError, match=r"study\.barz"):
        code_hash("study.barz")
