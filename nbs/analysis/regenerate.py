"""Run analysis notebooks in full and store their outputs: `python regenerate.py [NAME ...]`."""

import sys
from pathlib import Path
from typing import Any

import nbformat
from nbclient import NotebookClient

from psorisk_ifco.core.saving import write_text

HERE = Path(__file__).parent


class Runner(NotebookClient):
    "Shows progress bars and warnings in the terminal, and keeps them out of the notebook."

    def output(self, outs: Any, msg: dict[str, Any], display_id: Any, cell_index: int) -> Any:
        if msg["content"].get("name") != "stderr":
            return super().output(outs, msg, display_id, cell_index)
        return print(msg["content"]["text"], end="", file=sys.stderr, flush=True)


if __name__ == "__main__":
    paths = [HERE / f"{name}.ipynb" for name in sys.argv[1:]] or sorted(HERE.glob("*.ipynb"))
    for number, path in enumerate(paths, 1):
        print(f"{path.stem} ({number} of {len(paths)})", flush=True)
        notebook = nbformat.read(path, 4)
        runner = Runner(notebook, record_timing=False, extra_arguments=["--log-level=ERROR"])
        runner.execute(cwd=HERE)
        write_text(path, nbformat.writes(notebook))
