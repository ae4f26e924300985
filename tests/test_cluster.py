"""Fitting and resampling on a cluster of worker processes."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster

from psorisk_ifco import PSORisk, load_dataset, validate
from psorisk_ifco.core.cluster import ClusterRows

pytestmark = pytest.mark.xdist_group("cluster")
X, y = load_dataset("german")


@pytest.fixture(scope="module")
def client():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with LocalCluster(**options) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


def partitioned(*parts, n=4):
    return [dd.from_pandas(part, npartitions=n, sort=False) for part in parts]


def test_a_fit_survives_the_death_of_a_worker(client, monkeypatch, tmp_path):
    features, target = load_dataset("adult")
    features.assign(target=target).to_parquet(tmp_path / "adult.parquet", row_group_size=8000)
    table = dd.read_parquet(tmp_path / "adult.parquet", split_row_groups=True)
    total, calls = ClusterRows.total, []

    def total_then_kill(self, *args, **kwargs):
        calls.append(total(self, *args, **kwargs))
        if len(calls) == 4:
            held = client.has_what()
            busiest = max(held, key=lambda worker: len(held[worker]))
            assert held[busiest]
            psutil.Process(client.run(lambda: psutil.Process().pid)[busiest]).kill()
        return calls[-1]

    monkeypatch.setattr(ClusterRows, "total", total_then_kill)
    model = PSORisk(exclude=["fnlwgt"], random_state=0)
    expected = model.fit(features, target.rename("target")).card_
    with client.as_current(), dask.config.set(scheduler=client):
        assert model.fit(table.drop(columns="target"), table.target).card_ == expected
        np.testing.assert_equal(model.predict(table).compute(), model.predict(features))
    assert len(calls) > 8


def test_resampling_on_a_cluster_gives_the_same_report(client):
    here, there = (validate(PSORisk(3), X, y, resamples=20, random_state=0, n_jobs=n) for n in (None, client))
    assert str(here) == str(there)


def test_weights_labels_blanks_and_empty_partitions():
    messy = X.assign(
        age=X.age.mask(X.index % 7 == 0), purpose=X.purpose.astype(str), code=[f"A{i}" for i in X.index]
    )
    labels, weights = y.map({0: "good", 1: "bad"}), pd.Series(np.where(X.index < 250, 0, X.index % 3))
    model = PSORisk(7, cutoffs={"age": [30, 45]}, require=["age"], random_state=0)
    expected, ignored = model.fit(messy, labels, weights).card_, model.ignored_
    assert model.fit(*partitioned(messy, labels, weights)).card_ == expected and model.ignored_ == ignored
    assert model.predict(*partitioned(messy)).compute().tolist() == model.predict(messy).tolist()


def test_the_published_algorithm_takes_countable_columns_only():
    model = PSORisk.paper(n_iterations=5, random_state=0)
    card = model.fit(*partitioned(X.select_dtypes("category"), y)).card_
    assert "checking_status" in card.features and card.risk_table().n.sum() == len(y)
    with pytest.raises(ValueError, match="Bin the columns"):
        model.fit(*partitioned(X, y))


def test_a_target_in_memory_is_refused():
    with pytest.raises(ValueError, match="y must be a Dask Series"):
        PSORisk().fit(*partitioned(X), y)
