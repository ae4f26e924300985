"""The PSORisk paper's four rule-based baselines, from their own libraries, as functions like `swarm`."""

import numpy as np
import pandas as pd
from imodels import BayesianRuleListClassifier, SkopeRulesClassifier
from paper_methods import Fitted, at_most
from sklearn.linear_model import orthogonal_mp
from sklearn.preprocessing import scale
from sklearn.tree import DecisionTreeClassifier


def yes_or_no(train: pd.DataFrame, test: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    "Columns that are not yet 0 or 1 (spambase's), split at the training median."
    cuts = train.median().where(train.nunique() > 2, 0)
    return (train > cuts).astype(int), (test > cuts).astype(int)


def tree(train: pd.DataFrame, y: pd.Series, test: pd.DataFrame, seed: int, leaves: int) -> Fitted:
    model = DecisionTreeClassifier(max_leaf_nodes=leaves, random_state=seed).fit(train, y)
    return model.predict_proba(test)[:, 1], model.tree_.node_count


def skope(train: pd.DataFrame, y: pd.Series, test: pd.DataFrame, seed: int, depth: int, rows: int) -> Fitted:
    train, y = at_most(rows, train, y, seed)
    model = SkopeRulesClassifier(max_depth=depth, random_state=seed).fit(train.to_numpy(float), y.to_numpy())
    return model.predict_proba(test.to_numpy(float))[:, 1], len(model.rules_)


def fit_rule_list(
    X: pd.DataFrame, y: pd.Series, seed: int, rows: int, columns: int, steps: int
) -> BayesianRuleListClassifier:
    "One chain of `steps`, on the `columns` that forward selection by least squares takes first."
    varied = X.loc[:, X.nunique() > 1]
    chosen = varied.columns[orthogonal_mp(scale(varied), scale(y), n_nonzero_coefs=columns).nonzero()[0]]
    model = BayesianRuleListClassifier(minsupport=0.02, n_chains=1, max_iter=steps, random_state=seed)
    return model.fit(*at_most(rows, X[chosen], y, seed))


def rule_list(train: pd.DataFrame, y: pd.Series, test: pd.DataFrame, seed: int, **limits: int) -> Fitted:
    train, test = yes_or_no(train, test)
    model = fit_rule_list(train, y, seed, **limits)
    return model.predict_proba(test[model.feature_names_in_])[:, 1], len(model.d_star)


def tsetlin(
    train: pd.DataFrame, y: pd.Series, test: pd.DataFrame, seed: int, rows: int, votes: bool
) -> Fitted:
    "Ten clauses for each class. The score is the machine's decision, or else its margin of `votes`."
    from pyTsetlinMachine.tm import MultiClassTsetlinMachine  # only the full run installs it

    train, test = yes_or_no(train, test)
    train, y = at_most(rows, train, y, seed)
    machine = MultiClassTsetlinMachine(10, T=5, s=3.9, indexed=False)
    machine.fit(train.to_numpy(), y.to_numpy(), epochs=10)
    if not votes:
        return machine.predict(test.to_numpy()), 20
    clauses = machine.transform(test.to_numpy(), inverted=False).reshape(len(test), 2, 10)
    totals = clauses @ np.resize([1, -1], 10)  # a class's clauses vote for and against it in turn
    return totals[:, 1] - totals[:, 0], 20


def rule_list_lines(model: BayesianRuleListClassifier) -> list[str]:
    "A fitted list in words."
    tests = [" AND ".join(model.feature_dict_[item] for item in items) for items in model.final_itemsets[:-1]]
    starts = [f"{'ELSE IF' if at else 'IF'} {test} THEN" for at, test in enumerate(tests)]
    return [f"{start} {risk:.1%}" for start, risk in zip([*starts, "ELSE"], model.theta, strict=True)]
