"""Run FasterRisk in an environment of its own, since it pins old libraries, whose wheels stop at Python 3.11.

This file is both the caller and, inside that environment, the script that fits the model.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

ENVIRONMENT = Path(__file__).resolve().parents[2] / ".venv-fasterrisk"
REQUIREMENTS = ["fasterrisk==0.1.10", "numpy==1.26.4"]


def fasterrisk_python() -> Path:
    "The environment's interpreter. The first call sets the environment up."
    python, ready = ENVIRONMENT / "bin" / "python", ENVIRONMENT / "ready"
    if not ready.exists():
        subprocess.run([sys.executable, "-m", "venv", ENVIRONMENT], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "--no-compile", *REQUIREMENTS], check=True)
        ready.touch()
    return python


def run_fasterrisk(
    train: ArrayLike, y: ArrayLike, test: ArrayLike, size: int
) -> tuple[NDArray[np.float64], float]:
    "P(y = 1) for the rows of `test`, and the fit's CPU seconds. The matrices are numeric; `y` is 0 or 1."
    with tempfile.TemporaryDirectory() as folder:
        given, found = Path(folder, "given.npz"), Path(folder, "found.npz")
        np.savez(given, train=np.asarray(train), y=np.asarray(y), test=np.asarray(test), size=size)
        subprocess.run([fasterrisk_python(), "-I", __file__, given, found], check=True)
        with np.load(found) as result:
            return result["risks"], float(result["seconds"])


def _fit(given: str, found: str) -> None:
    from fasterrisk.fasterrisk import RiskScoreClassifier, RiskScoreOptimizer

    data = np.load(given)
    train, signs = data["train"].astype(float), np.where(data["y"] == 1, 1.0, -1.0)
    began = time.process_time()
    optimizer = RiskScoreOptimizer(X=train, y=signs, k=int(data["size"]))
    optimizer.optimize()
    best = RiskScoreClassifier(*optimizer.get_models(model_index=0))
    seconds = time.process_time() - began
    np.savez(found, risks=best.predict_prob(data["test"].astype(float)), seconds=seconds)


if __name__ == "__main__":
    _fit(*sys.argv[1:])
