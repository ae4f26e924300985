"""Data sets from a folder, the user's own copy, or a local server that stands in for their homes."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pandas as pd
import pooch
import pytest
from sklearn.base import clone

from psorisk_ifco import IFCO, OneHotBins, load_costs, load_dataset
from psorisk_ifco.core.columns import UnseenValueWarning
from psorisk_ifco.data.downloads import SOURCES

HEART = b"63.0,1.0,1.0,145.0,233.0,1.0,2.0,150.0,0.0,2.3,3.0,?,6.0,0\n67,0,4,160,286,0,0,108,1,1.5,2,3,3,2\n"


@pytest.fixture
def home(monkeypatch, tmp_path):
    "A server that gives heart as `home.reply`, a status and a body, and counts its `requests`."

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests += 1
            self.send_response(server.reply[0])
            self.end_headers()
            self.wfile.write(server.reply[1])

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.reply = 0, (200, HEART)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        url = f"http://127.0.0.1:{server.server_port}/heart.data"
        monkeypatch.setitem(SOURCES, "heart", SOURCES["heart"]._replace(urls=[url], rows=2))
        monkeypatch.setattr(pooch, "os_cache", lambda _: tmp_path)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("PSORISK_DATA", raising=False)
        yield server
        server.shutdown()


def test_a_table_is_downloaded_once(home):
    X, y = load_dataset("heart")
    assert X["cp"].tolist() == ["typical angina", "asymptomatic"] and X["ca"].isna().tolist() == [True, False]
    assert y.tolist() == [0, 1]
    costs = load_costs("heart").set_index("feature")
    assert list(costs.index) == list(X) and costs.loc["chol"].tolist() == [7.27, "blood", 5.17]
    assert home.requests == 1


@pytest.mark.parametrize("reply", [(404, b""), (200, b"<html>Sign in</html>"), (200, HEART[:59])])
def test_a_failed_download_is_explained_and_not_kept(home, reply):
    home.reply = reply
    with pytest.raises(OSError, match="PSORISK_DATA"):
        load_dataset("heart")
    home.reply = (200, HEART)
    assert len(load_dataset("heart")[0]) == 2


def test_the_folder_is_used_and_leaks_are_withheld(monkeypatch, tmp_path):
    monkeypatch.setenv("PSORISK_DATA", str(tmp_path))
    (tmp_path / "bank.csv").write_text("age,duration,loan,target\n30,5,None,0\n40,900,,1\n")
    X, y = load_dataset("bank")
    assert list(X) == ["age", "loan"] and X["loan"][0] == "None" and y.name == "subscription"
    assert "duration" in load_dataset("bank", all_columns=True)[0]


def test_thyroid_fits_with_its_own_costs(monkeypatch, tmp_path):
    monkeypatch.setenv("PSORISK_DATA", str(tmp_path))
    names = ["age", "TSH", "FTI"]
    table = pd.DataFrame(np.random.default_rng(0).random((300, 3)).round(2), columns=names)
    table.assign(target=1 + (table["TSH"] > 0.5) * 2).to_csv(tmp_path / "thyroid.csv", index=False)
    X, y = load_dataset("thyroid")
    model = IFCO(load_costs("thyroid"), [[0, 1000], [1000, 0]], positive=1).fit(X, y)
    assert np.median(model.cost(X)) == 22.78
    assert set(model.policy_.features) == set(names)
    assert "FTI" not in model.fit(X.drop(columns="FTI"), y).policy_.features


def test_icu_needs_the_users_copy(monkeypatch, tmp_path):
    monkeypatch.delenv("PSORISK_DATA", raising=False)
    with pytest.raises(FileNotFoundError, match="credentials"):
        load_dataset("icu")
    (tmp_path / "mine.csv").write_text("age,target\n80,1\n")
    assert load_dataset("icu", path=tmp_path / "mine.csv")[1].tolist() == [1]


def test_encoded_columns_hold_as_printed():
    X = pd.DataFrame({"x": [0.1, 0.25, 0.45, 0.65, 0.9, np.nan], "ward": list("abcabc"), "same": 1})
    encoder = clone(OneHotBins()).fit(pd.concat([X] * 30))
    with pytest.warns(UnseenValueWarning, match="ward"):
        rows = encoder.transform(pd.DataFrame({"ward": ["b", "z"], "x": [0.3, np.nan]}))
    assert [list(row.index[row == 1]) for _, row in rows.iterrows()] == [
        ["0.3 ≤ x < 0.5", "ward is b"],
        ["x is missing"],
    ]
    assert encoder.ignored_ == {"same": "constant"}
