"""PSORisk as a scikit-learn estimator, and its settings."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from psorisk_ifco import PSORisk, ScoreCard, load_dataset

X, y = load_dataset("german")


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks([PSORisk(), PSORisk.paper(n_particles=20, n_iterations=10)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_the_preset_is_table_2():
    given = PSORisk.paper().get_params()
    table_2 = {"n_particles": 100, "n_iterations": 50, "acceleration": 1.2, "max_velocity": 2.0}
    table_2 |= {"local_search": 0.25, "oversize_weight": 0.001, "max_points": 5, "model_size": 5}
    assert {name: given[name] for name in table_2} == table_2


def test_grid_search_over_a_pipeline_on_a_raw_frame():
    search = GridSearchCV(
        make_pipeline(PSORisk(random_state=0)), {"psorisk__model_size": [1, 6]}, scoring="roc_auc"
    )
    assert search.fit(X, y).best_params_ == {"psorisk__model_size": 6}


def test_a_saved_card_keeps_its_scores_and_the_settings_that_make_it_again():
    model = PSORisk(6, cutoffs={"age": np.array([25, 35])}, require={"age"}, random_state=3).fit(X, y)
    loaded = ScoreCard.from_json(model.card_.to_json())
    np.testing.assert_equal(loaded.risk(X), pickle.loads(pickle.dumps(model)).predict_proba(X)[:, 1])
    assert (
        loaded
        == model.card_
        == PSORisk(**loaded.history.settings).fit(X, y).card_
        == clone(model).fit(X, y).card_
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model_size": 0}, "model_size must be a whole number from 1 to 50"),
        ({"model_size": 10**6}, "model_size"),
        ({"max_points": 2.5}, "max_points"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"exclude": ["Age"]}, "`exclude` needs the column 'Age'.*'age'"),
        ({"cutoffs": {"age": ["old"]}}, "'age' must be finite numbers"),
        ({"cutoffs": {"age": range(100)}}, "the limit is 50"),
        ({"cutoffs": {"purpose": [1]}}, "'purpose' has cut-offs, but it holds categories"),
        ({"directions": {"age": "up"}}, "direction of 'age'"),
        ({"directions": {"purpose": 1}}, "'purpose' has a direction"),
        ({"published": True, "require": ["age"]}, "has no `require`"),
        ({"exclude": list(X)}, "No column can be used"),
    ],
)
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises(ValueError, match=message):
        PSORisk(**settings).fit(X, y)


def test_too_many_columns_are_refused():
    with pytest.raises(ValueError, match="the limit is 20,000"):
        PSORisk().fit(np.zeros((2, 20_001)), [0, 1])


def test_fitting_loads_no_plotting_or_notebook_library():
    code = (
        "import sys; from psorisk_ifco import IFCO, PSORisk, load_dataset;"
        "PSORisk().fit(*load_dataset('german'));"
        "print(*{'matplotlib', 'seaborn', 'nbdev', 'fastcore', 'dask', 'shap'} & set(sys.modules))"
    )
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
        == "\n"
    )
