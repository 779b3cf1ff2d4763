import pandas as pd
import pytest

from phenomix.records.ccs import ccs_groups, ccs_map
from phenomix.records.conditions import CONDITIONS


@pytest.mark.parametrize(("system", "name", "skip"), [("icd9", "dxref_2015", 1), ("icd10", "ccs_dx_icd10cm_2019_1", 0)])
def test_the_maps_are_ahrqs(data, system, name, skip):
    oracle = pd.read_csv(data / f"hcup_ccs/{name}.csv.gz", skiprows=skip, usecols=[0, 1], dtype=str)
    pairs = [(code.strip("' "), int(group.strip("' "))) for code, group in oracle.values]
    assert ccs_map(system) == {code: group for code, group in pairs if code}


def test_the_conditions_are_the_papers(data):
    assert dict(pd.read_csv(data / "hcup_ccs/paper_conditions.csv").values) == CONDITIONS


@pytest.mark.parametrize(
    ("system", "code", "groups"),
    [
        ("icd9", "E8809", {2603}),  # The versions are never merged.
        ("icd10", "E8809", {58}),
        ("icd9", "042", {5}),
        ("icd9", "0042", {135}),
        ("icd9", "428", {108}),
        ("icd9", "42800", {108}),
        ("icd9", "42", set()),
        ("icd10", "E11", {49, 50}),
        ("icd10", "I4811", {106}),  # Newer than the map.
        ("icd10", "U071", {7}),
        ("icd10", "I64", {109}),  # WHO's edition.
        ("icd10", "I64X", {109}),
        ("icd10", "J46", {128}),
        ("icd10", "F001", {653}),
        ("icd10", "E142", {50}),
        ("icd10", "E149", {49}),
        ("icd10", "E117", {50}),
        ("icd10", "E1190", {49}),  # The German edition.
        ("icd10", "I5013", {108}),
        ("icd10", "K071", set()),
    ],
)
def test_the_groups_of_a_code_at_any_depth_and_in_any_edition(system, code, groups):
    assert ccs_groups(system, code) == groups
