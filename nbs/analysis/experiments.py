"""What the analysis notebooks share: the size of a study, and work that resumes where it stopped."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from tqdm import tqdm

from psorisk_ifco.core.saving import write_text
from psorisk_ifco.core.workers import Workers
from psorisk_ifco.data.encoding import PAPER_DATASETS

HERE = Path(__file__).parent


@contextmanager
def processes() -> Iterator[Any]:
    "An `n_jobs`: the Dask cluster at PSORISK_SCHEDULER, or else PSORISK_JOBS local processes."
    if address := os.environ.get("PSORISK_SCHEDULER"):
        from distributed import Client

        with Client(address) as client:
            for module in HERE.glob("*.py"):
                client.upload_file(str(module), load=False)
            yield client
    else:
        yield int(os.environ.get("PSORISK_JOBS", 1))


@dataclass(frozen=True)
class Study:
    "How much of an experiment to run, and the folder that keeps its results, if any does."

    tables: tuple[str, ...]
    runs: int
    folds: int
    cache: Path | None = None
    spread: bool = False  # over `processes()`

    @property
    def full(self) -> bool:
        return self.cache is not None

    def n_jobs(self) -> AbstractContextManager[Any]:
        return processes() if self.spread else nullcontext()

    def map(self, function: Callable[[Any, Any], Any], data: Any, tasks: Iterable[Any]) -> list[Any]:
        "`function(data, task)` for each task. A result is JSON, and is kept under the `repr` of its task."
        if self.cache is None:
            return [function(data, task) for task in tasks]
        folder = self.cache / function.__name__
        folder.mkdir(parents=True, exist_ok=True)
        files = [(folder / hashlib.sha256(repr(task).encode()).hexdigest(), task) for task in tasks]
        waiting = [(file, task) for file, task in files if not file.exists()]
        bar = tqdm(desc=function.__name__, total=len(files), initial=len(files) - len(waiting))
        with bar, self.n_jobs() as n_jobs, Workers(data, n_jobs) as workers:
            step = 1 if workers.jobs == 1 else 8 * workers.jobs
            for start in range(0, len(waiting), step):
                batch = dict(waiting[start : start + step])
                for file, result in zip(batch, workers.map(function, batch.values()), strict=True):
                    write_text(file, json.dumps({"task": repr(batch[file]), "result": result}))
                bar.update(len(batch))
        return [json.loads(file.read_text())["result"] for file, _ in files]


SMALL = Study(("german", "hribm"), runs=2, folds=3)
TABLES = (*PAPER_DATASETS[:7], "support2", *PAPER_DATASETS[7:])  # support2 stands in for icu
FULL = Study(TABLES, runs=30, folds=10, cache=HERE / ".cache", spread=True)

# German credit's features that the IFCO preset asks for least. Without them it is solved 20 times faster.
RARELY_ASKED = ["job", "existing_credits", "own_telephone", "residence_since", "num_dependents"]


def shown(table: pd.DataFrame, digits: int) -> pd.DataFrame:
    "`table` rounded, with gaps left blank."
    return table.map(lambda number: "" if pd.isna(number) else f"{round(number, digits) + 0:g}")
