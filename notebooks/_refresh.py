"""Run the course and keep its outputs: `python notebooks/_refresh.py [NOTEBOOK ...]`."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
from nbclient import NotebookClient
from nbformat import NotebookNode

import subagent_lab as sl

NOTEBOOKS = sorted(Path(__file__).parent.glob("*.ipynb"))
WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"
OWN_VARIABLES = ("ANTHROPIC_", "CLAUDE", "XDG_", "MPL", "IPYTHON")


def read(path: Path) -> NotebookNode:
    return nbformat.read(path, as_version=4)


def execute(notebook: NotebookNode, home: Path, variables: Mapping[str, str] | None = None) -> NotebookNode:
    """In the folder `home`, so that no key, history or agent of whoever runs it can reach an output."""
    sl.simulate(sl.Workload.teaching())  # compiled here, or a notebook would announce it
    environment = {name: value for name, value in os.environ.items() if not name.startswith(OWN_VARIABLES)}
    environment |= {"HOME": str(home), "USERPROFILE": str(home), "TZ": "UTC", **(variables or {})}
    client = NotebookClient(
        notebook, timeout=600, store_widget_state=False, record_timing=False, coalesce_streams=True
    )
    client.execute(cwd=home, env=environment)
    notebook.metadata.language_info = {"name": "python"}
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [_static(output) for output in cell.outputs if not _is_progress_bar(output)]
    return notebook


def _is_progress_bar(output: NotebookNode) -> bool:
    return set(output.get("data", ())) == {WIDGET_VIEW, "text/plain"} and output.output_type == "display_data"


def _static(output: NotebookNode) -> NotebookNode:
    """With its kernel gone a widget shows as an error, so only the picture beside it is kept."""
    output.get("data", {}).pop(WIDGET_VIEW, None)
    return output


if __name__ == "__main__":
    for path in [Path(name) for name in sys.argv[1:]] or NOTEBOOKS:
        with TemporaryDirectory() as home:
            nbformat.write(execute(read(path), Path(home)), path)
        print(path.name)
