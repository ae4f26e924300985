"""The PSORisk paper's protocol: its tables, its folds, and the methods that it compares."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from adult_columns import encode_adult
from experiments import HERE, Study
from matplotlib.axes import Axes
from scipy.stats import wilcoxon
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold

from psorisk_ifco import OneHotBins, PSORisk, load_dataset, load_encoded
from psorisk_ifco.assess.resampling import quietly
from psorisk_ifco.core.table import Array
from psorisk_ifco.swarm.published import NoFeasibleCardError


class Table(NamedTuple):
    raw: pd.DataFrame
    encoded: pd.DataFrame  # as in the paper
    y: pd.Series


@cache
def load_table(name: str) -> Table:
    "A table, raw and encoded."
    raw, y = load_dataset(name)
    if name == "support2":
        return Table(raw, OneHotBins().fit_transform(raw), y)
    if name == "adult":
        return Table(raw, encode_adult(raw), y)
    encoded, outcome = load_encoded(name)
    assert outcome.equals(y), name
    return Table(raw, encoded, y)


def at_most(rows: int, X: pd.DataFrame, y: pd.Series, seed: int) -> tuple[pd.DataFrame, pd.Series]:
    "A random subsample, for a baseline that is slow on large tables."
    kept = np.random.default_rng(seed).permutation(len(y))[:rows]
    return X.iloc[kept], y.iloc[kept]


Fitted = tuple[Array | None, float]  # scores of the test rows, and the model's size


def swarm(train: pd.DataFrame, y: pd.Series, test: pd.DataFrame, seed: int, **settings: Any) -> Fitted:
    "The published algorithm, which has no scores to give if it never finds a card that is small enough."
    try:
        card = PSORisk.paper(random_state=seed, **settings).fit(train, y).card_
    except NoFeasibleCardError:
        return None, np.nan
    return card.points(test), len(card)


def search(train: pd.DataFrame, y: pd.Series, test: pd.DataFrame, seed: int, **settings: Any) -> Fitted:
    "The default search."
    card = PSORisk(random_state=seed, **settings).fit(train, y).card_
    return card.points(test), len(card)


class Method(NamedTuple):
    "A function like `swarm`, with its settings, and whether it takes the raw table."

    fit: Callable[..., Fitted]
    settings: dict[str, Any]
    raw: bool = False

    def __repr__(self) -> str:
        return f"{self.fit.__name__} {sorted(self.settings.items())} raw={self.raw}"


def preset(model_size: int = 5, **settings: Any) -> Method:
    return Method(swarm, {"model_size": model_size, **settings})


def default(model_size: int = 5, raw: bool = True) -> Method:
    return Method(search, {"model_size": model_size}, raw)


def held_out(tables: dict[str, Table], task: tuple[Method, str, int, int]) -> list[dict[str, float]]:
    "One run of one method. The folds are the same in every run; only the method's seed changes."
    method, name, run, folds = task
    raw, encoded, y = tables[name]
    X, results = raw if method.raw else encoded, []
    for fold, (train, test) in enumerate(StratifiedKFold(folds, shuffle=True, random_state=0).split(X, y)):
        seed = run * folds + fold
        with quietly():
            scores, size = method.fit(X.iloc[train], y.iloc[train], X.iloc[test], seed, **method.settings)
        auc = np.nan if scores is None else roc_auc_score(y.iloc[test], scores)
        results.append({"fold": fold, "auc": auc, "size": float(size)})
    return results


def compare(study: Study, methods: dict[Any, Method], runs: int | None = None) -> pd.DataFrame:
    "A row for each method, table, run and fold. `runs` may be fewer than the study's."
    keys = [
        (label, name, run)
        for run in range(min(runs or study.runs, study.runs))
        for label in methods
        for name in study.tables
    ]
    tasks = [(methods[label], name, run, study.folds) for label, name, run in keys]
    found = study.map(held_out, {name: load_table(name) for name in study.tables}, tasks)
    return pd.DataFrame(
        {"method": label, "table": name, "run": run, **fold}
        for (label, name, run), folds in zip(keys, found, strict=True)
        for fold in folds
    )


def run_means(results: pd.DataFrame) -> pd.Series:
    "The mean test AUC of each table, method and run."
    return results.groupby(["table", "method", "run"], sort=False)["auc"].mean()


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    "For each table and method: the `best` run, the mean `auc` and its `sd` over runs, and the mean `size`."
    runs = run_means(results).groupby(["table", "method"], sort=False)
    sizes = results.groupby(["table", "method"], sort=False)["size"].mean()
    return runs.agg(best="max", auc="mean", sd="std").assign(size=sizes)


def verdict(differences: Iterable[float]) -> str:
    "Wilcoxon's signed-rank test at the 5% level: '+' if they lie above zero, '−' if below, else '='."
    unequal = [difference for difference in differences if abs(difference) > 1e-12]
    if not unequal or wilcoxon(unequal).pvalue >= 0.05:
        return "="
    return "+" if wilcoxon(unequal, alternative="greater").pvalue < 0.5 else "−"


def published() -> pd.DataFrame:
    "The paper's Tables 3 to 5 as printed, in the form of `summarise`, with each Wilcoxon `test`."
    return pd.read_csv(HERE / "published.csv", index_col=["table", "method"])


def titled(name: str) -> str:
    return "support2 (stand-in for icu)" if name == "support2" else name


def beside(study: Study, paper: pd.Series, ours: pd.Series) -> pd.DataFrame:
    "Two series by table and method, as one table with the paper's row above ours."
    rows = {}
    for name in study.tables:
        if name == "support2":
            rows["icu", "paper"] = paper["icu"]
        else:
            rows[name, "paper"] = paper[name]
        rows[titled(name), "ours"] = ours[name]
    return pd.DataFrame(rows).T[ours[study.tables[0]].index].astype(object).fillna("")


def panels(study: Study) -> dict[str, Axes]:
    "A new figure, with titled axes for each table."
    width = min(len(study.tables), 5)
    height = len(study.tables) // width
    grid = plt.subplots(height, width, figsize=(2.7 * width, 0.5 + 2.6 * height), layout="constrained")[1]
    for name, ax in zip(study.tables, grid.flat, strict=True):
        ax.set_title(titled(name), fontsize=10)
    return dict(zip(study.tables, grid.flat, strict=True))


def legend_above(ax: Axes) -> None:
    "Replace the legends of the panels around `ax` with one for their figure."
    for panel in ax.figure.axes:
        if legend := panel.get_legend():
            legend.remove()
    ax.figure.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False)
