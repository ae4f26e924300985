"""Files saved in every format version still give the answers that they gave when they were saved."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from psorisk_ifco import Interview, PlannedPolicy, ScoreCard
from psorisk_ifco.data.saving import FORMAT_VERSION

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
