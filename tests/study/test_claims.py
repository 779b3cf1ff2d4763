import pandas as pd
import pytest

from phenomix.study import claims
from phenomix.study.ss3m.published import published_table2


def test_the_papers_own_table_bears_out_its_claims_and_the_reverse_does_not():
    table2 = published_table2()
    reverse = table2.assign(auroc=1 - table2["auroc"], auprc=1 - table2["auprc"])
    for claim in (claims.beats_multilabel_baselines, claims.regression_is_best):
        assert claim(table2).agrees is True
        assert claim(reverse).agrees is False
        assert claim(table2[table2["model"] != "ss3m_published"]).agrees is None


@pytest.mark.parametrize(
    ("in_order", "agrees"), [({1: 3, 5: 10}, True), ({1: 10, 5: 10}, False), ({5: 9}, False), ({5: 10}, None)]
)
def test_the_bars_need_both_halves_of_the_claim(in_order, agrees):
    recovery = pd.DataFrame(in_order.items(), columns=["label_percent", "in_order"]).assign(model="ss3m_published")
    assert claims.recovers_bars(recovery).agrees is agrees


def test_the_posters_claims_follow_its_tables():
    rows = [("hmc", "shift", 80), ("vb", "shift", 81), ("mle", "shift", 40), ("true_classes", "prevalence", 0.1)]
    rows += [
        (name, f"phenotype_{measure}", value)
        for name, value in [("vb", 0.7), ("rule_code", 0.8)]
        for measure in ("sensitivity", "ppv")
    ]
    table3 = pd.DataFrame(rows, columns=["method", "quantity", "mean"]).assign(variable="glucose")
    assert [claims.shifts_agree(table3, method, "").agrees for method in ("vb", "mle", "cavi")] == [True, False, None]
    assert claims.beats_rules(table3).agrees is False
    assert claims.beats_rules(table3[table3["method"] != "true_classes"]).agrees is None
