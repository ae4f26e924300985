"""Worker processes give the same card, and never outlive their work."""

import os
import signal
import subprocess
import sys
from concurrent.futures import wait

import psutil
import pytest

from psorisk_ifco import PSORisk, load_dataset
from psorisk_ifco.data import rows, workers

X, y = load_dataset("german")


@pytest.fixture
def remote_tasks(monkeypatch):
    "Make workers start at once and be waited for, and collect the tasks that they are sent."
    sent, start = [], workers.Workers.start

    def start_and_wait(self, *warm_up):
        start(self, *warm_up)
        wait(self._warming)
        submit = self._pool.submit
        self._pool.submit = lambda *args: sent.append(args) or submit(*args)

    monkeypatch.setattr(workers, "START_AFTER", 0)
    monkeypatch.setattr(workers.Workers, "start", start_and_wait)
    return sent


@pytest.mark.parametrize(
    ("model", "table"),
    [
        (PSORisk(8), X),
        (PSORisk.paper(n_iterations=8), X.select_dtypes("category")),
        (PSORisk.paper(n_iterations=8), X),
    ],
    ids=["default", "counted", "sorted"],
)
def test_the_card_is_the_same_for_any_number_of_jobs(model, table, remote_tasks):
    weights = X.age / 7
    alone = model.set_params(random_state=0).fit(table, y, weights).card_
    assert model.set_params(n_jobs=2).fit(table, y, weights).card_ == alone
    assert len(remote_tasks) > 5


def test_a_large_table_starts_its_workers_while_it_is_read(remote_tasks, monkeypatch):
    monkeypatch.setattr(workers, "START_AFTER", 60)
    monkeypatch.setattr(rows, "_LARGE", X.size)
    assert PSORisk(n_jobs=2, random_state=0).fit(X, y).card_ == PSORisk(random_state=0).fit(X, y).card_
    assert remote_tasks


def test_a_quick_fit_starts_no_process(monkeypatch):
    monkeypatch.setattr(workers, "START_AFTER", 60)
    monkeypatch.delattr(workers.Workers, "start")
    assert len(PSORisk(n_jobs=2).fit(X, y).card_) == 5


ENDLESS = """
import os, time
from psorisk_ifco.data.workers import Workers

def task(parent, _):
    if os.getpid() != parent:
        print(os.getpid(), flush=True)
    time.sleep(0.1)

try:
    with Workers(os.getpid(), n_jobs=2) as workers:
        workers.map(task, range(1200))
except KeyboardInterrupt:
    pass
"""


@pytest.mark.skipif(os.name != "posix", reason="sends a signal to a process group")
def test_ctrl_c_leaves_no_process_and_no_file(tmp_path):
    with subprocess.Popen(
        [sys.executable, "-c", ENDLESS],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env={**os.environ, "TMPDIR": str(tmp_path)},
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as parent:
        worker = int(parent.stdout.readline())
        os.killpg(parent.pid, signal.SIGINT)
        _, errors = parent.communicate(timeout=60)
    assert errors == b"" and not psutil.pid_exists(worker) and not list(tmp_path.iterdir())
