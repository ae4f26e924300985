"""Files saved in every format version still give the answers that they gave when they were saved."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from psorisk_ifco import IFCO, Interview, PlannedPolicy, Protocol, ScoreCard, validate
from psorisk_ifco.core.saving import FORMAT_VERSION

SAVED = Path(__file__).parent / "saved"


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_saved_files_give_the_same_answers(version):
    cases = pd.read_csv(SAVED / f"answers-{version}.csv")
    card = ScoreCard.load(SAVED / f"card-{version}.json")
    policy = PlannedPolicy.load(SAVED / f"policy-{version}.json")
    answers = {
        "points": card.points(cases),
        "risk": card.risk(cases),
        "interview_cost": Interview.load(SAVED / f"interview-{version}.json").cost(cases),
        "policy_risk": policy.predict_proba(cases)[:, 1],
        "policy_cost": policy.cost(cases),
    }
    for name, found in answers.items():
        np.testing.assert_allclose(found, cases[name], atol=1e-8, err_msg=name)


@pytest.mark.filterwarnings("ignore::psorisk_ifco.core.columns.UnseenValueWarning")
@pytest.mark.parametrize(
    ("name", "kind"),
    [("policy", PlannedPolicy), ("paper", PlannedPolicy), ("interview", Interview), ("falling", Interview)],
)
def test_version_1_keeps_its_free_skips(name, kind):
    "Fitted on blanks, pooled labels and a special code. `falling` is of a card whose risk falls."
    cases, loaded = pd.read_csv(SAVED / "gaps-1/answers.csv"), kind.load(SAVED / f"gaps-1/{name}.json")
    for policy in loaded, kind.from_json(loaded.to_json()):
        outcome = policy.outcome(cases)
        found = {"decision": outcome.decision, "risk": outcome.belief[:, 1], "cost": outcome.cost}
        for what, values in found.items():
            np.testing.assert_allclose(values, cases[f"{name}_{what}"], atol=1e-6, err_msg=what)
    if kind is PlannedPolicy:
        assert IFCO(**loaded.settings).blanks == "neutral"


def test_version_1_knows_its_table_where_codes_were_read_as_numbers():
    X = pd.DataFrame({"zip": np.tile(["02134", "00501", "10001"], 40)})
    y = (X.zip == "10001") ^ (np.arange(120) % 7 == 0)
    assert validate(PlannedPolicy.load(SAVED / "zip-1.json"), X, y, resamples=5).kind == "internal"


def test_a_saved_protocol_gives_the_same_answers():
    cases, protocol = pd.read_csv(SAVED / "protocol-2.csv"), Protocol.load(SAVED / "protocol-2.json")
    assert protocol.predict(cases).tolist() == cases["decision"].tolist()
    np.testing.assert_allclose(protocol.cost(cases), cases["cost"])
    np.testing.assert_allclose(protocol.predict_proba(cases)[:, 1], cases["risk"], atol=1e-8)
