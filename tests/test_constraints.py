"""Every card obeys the user's constraints, whatever they are."""

import numpy as np
import pandas as pd
import pytest

from psorisk_ifco import PSORisk

NAMES = list("abcdefgh")


def table(rng, n=600):
    X = pd.DataFrame(rng.integers(0, 20, (n, 8)).astype(float), columns=NAMES)
    X["b"] = X.a + rng.integers(-3, 4, n)
    y = rng.logistic(size=n) < (X - 10) @ rng.normal(0, 0.15, 8) + np.sin(X.c / 2)
    return X.mask(rng.random(X.shape) < [0, 0, 0.1, 0.005, 0, 0, 0, 0]), y


def random_settings(rng):
    def some(most):
        return rng.choice(NAMES, rng.integers(most + 1), replace=False).tolist()

    return {
        "model_size": int(rng.integers(1, 9)),
        "max_points": int(rng.integers(1, 6)),
        "max_features": int(rng.integers(1, 7)),
        "require": some(2),
        "exclude": some(2),
        "directions": {name: int(rng.choice([-1, 1])) for name in some(5)},
        "cutoffs": {name: rng.uniform(2, 18, 2).round(2).tolist() for name in some(3)},
        "at_most_one": [some(3), some(3)],
        "implies": {name: some(2) for name in some(3)},
        "effort": int(rng.integers(3)),
    }


def obeys(used, given):
    return (
        set(given["require"]) <= used
        and not used & set(given["exclude"])
        and len(used) <= min(given["max_features"], given["model_size"])
        and all(len(used & set(group)) <= 1 for group in given["at_most_one"])
        and all(set(others) <= used for name, others in given["implies"].items() if name in used)
    )


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", range(150))
def test_random_constraints_are_obeyed_or_refused(seed):
    rng = np.random.default_rng(seed)
    (X, y), given = table(rng), random_settings(rng)
    model = PSORisk(**given, random_state=seed)
    subsets = ({name for bit, name in enumerate(NAMES) if number >> bit & 1} for number in range(256))
    if not any(obeys(used, given) for used in subsets):
        with pytest.raises(ValueError, match="No card meets the constraints"):
            model.fit(X, y)
        return
    card = model.fit(X, y).card_
    assert obeys(set(card.features), given) and len(card) <= given["model_size"]
    assert all(0 < abs(line.points) <= given["max_points"] for line in card.conditions)
    assert len(card) or card.history.notes
    for column in card.columns:
        assert set(column.cuts) <= set(given["cutoffs"].get(column.name, column.cuts))
        rising = X.iloc[[0] * 60].assign(**{column.name: np.linspace(-5, 25, 60)})
        assert (np.diff(card.risk(rising)) * given["directions"].get(column.name, 0) >= 0).all()


def test_a_useful_column_brings_the_useless_one_that_it_implies():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"hypertension": rng.random(2000) < 0.4, "age": rng.integers(40, 95, 2000), "x": rng.random(2000)}
    )
    y = rng.logistic(size=2000) < 2 * X.hypertension + X.x - 2
    card = (
        PSORisk(2, implies={"hypertension": "age"}, cutoffs={"age": [75]}, directions={"age": 1})
        .fit(X, y)
        .card_
    )
    assert set(card.table().condition) == {"hypertension: yes (1)", "age ≥ 75"}


@pytest.mark.parametrize(
    ("given", "conflict"),
    [
        ({"require": ["a"], "exclude": ["a"]}, "'a' cannot be used: it is excluded"),
        ({"require": ["a", "b"], "at_most_one": [["a", "b"]]}, "at_most_one forbids 'a' together with 'b'"),
        ({"require": ["a"], "implies": {"a": "b"}, "max_features": 1}, "2 columns, but max_features is 1"),
        ({"require": ["a"], "cutoffs": {"a": [1000]}}, "'a' cannot be used"),
    ],
)
def test_an_impossible_set_names_its_conflict(given, conflict):
    with pytest.raises(ValueError, match=conflict):
        PSORisk(**given).fit(*table(np.random.default_rng(0)))
