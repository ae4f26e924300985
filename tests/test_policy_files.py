"""A policy file either loads as a policy that works, or is refused with a clear error."""

import base64
import copy
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from psorisk_ifco import IFCO, load_dataset
from psorisk_ifco.acquisition.planned import PlannedPolicy
from psorisk_ifco.core.saving import FORMAT_VERSION, ModelFileError, checksum

seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)
ODD_VALUES = [None, True, -1, 0, 1, 3, 10**30, -0.5, 1e300, "", "x", "AAAA", [], [0], [[]], {}]


@pytest.fixture(scope="module", params=[False, True], ids=["default", "published"])
def text(request):
    X, y = load_dataset("german")
    return IFCO(published=request.param, random_state=0).fit(X.iloc[:, :3], y).policy_.to_json()


def places(node, path=()):
    children = node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ()
    for key, child in children:
        yield (*path, key)
        yield from places(child, (*path, key))


def works_or_is_refused(document):
    "Load an edited document whose checksum was made to fit, and run it on every kind of answer."
    try:
        policy = PlannedPolicy.from_json(json.dumps({**document, "checksum": checksum(document["model"])}))
    except ModelFileError:
        return
    rng = np.random.default_rng(0)
    codes = [rng.choice([*range(column.n_answers), 255], 50) for column in policy.columns]
    outcome = policy.follow(np.array(codes, np.uint8))
    np.testing.assert_allclose(outcome.belief.sum(axis=1), 1, atol=2e-3)
    assert np.isfinite(outcome.cost).all() and str(policy)


@seeded
@given(st.data())
def test_any_edit_to_the_structure(text, data):
    document = json.loads(text)
    *parents, key = data.draw(st.sampled_from(list(places(document["model"]))))
    node = document["model"]
    for parent in parents:
        node = node[parent]
    if data.draw(st.integers(0, 4)):
        node[key] = copy.deepcopy(data.draw(st.sampled_from(ODD_VALUES)))
    else:
        del node[key]
    works_or_is_refused(document)


@seeded
@given(st.data())
def test_any_edit_to_an_array(text, data):
    document = json.loads(text)
    name = data.draw(st.sampled_from(["prior", "shares", "tables", "questions", "links", "beliefs"]))
    raw = bytearray(base64.b64decode(document["model"][name]))
    at = data.draw(st.integers(0, max(len(raw) - 1, 0)))
    raw[at : at + data.draw(st.sampled_from([1, 1, 1, 8]))] = [
        data.draw(st.sampled_from([0, 1, 2, 127, 255]))
    ]
    document["model"][name] = base64.b64encode(raw).decode()
    works_or_is_refused(document)


@seeded
@given(st.floats(0, 1, exclude_max=True))
def test_a_file_cut_short(text, share):
    with pytest.raises(ModelFileError, match="cut short"):
        PlannedPolicy.from_json(text[: int(share * len(text))])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"cost": 0.01', '"cost": 0.02', "edited or damaged"),
        (f'"version": {FORMAT_VERSION}', '"version": 99', "upgrade"),
        ("psorisk_ifco.policy", "psorisk_ifco.card", "holds a card, not a policy"),
    ],
)
def test_an_edited_newer_or_other_file(text, old, new, message):
    with pytest.raises(ModelFileError, match=message):
        PlannedPolicy.from_json(text.replace(old, new))


def test_a_file_holds_no_rows():
    rng = np.random.default_rng(0)

    def saved(n_rows):
        X = rng.normal(size=(n_rows, 2)) + 1000
        return IFCO(0.05, random_state=0).fit(X, X[:, 0] > 1000).policy_.to_json(), X

    (small, _), (large, X) = saved(20_000), saved(200_000)
    assert len(large) < 1.5 * len(small)
    assert not any(f"{value:.6f}"[:-1] in large for value in X[:200].ravel())
