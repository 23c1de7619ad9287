"""Every benchmark in turn, each in a process of its own. Name some to run only those."""

import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
HELPERS = {"common", "run_all", "scale_jobs"}

if __name__ == "__main__":
    names = sys.argv[1:] or sorted({path.stem for path in HERE.glob("*.py")} - HELPERS)
    failed = []
    for name in names:
        print(f"\n== {name}", flush=True)
        if subprocess.run([sys.executable, HERE / f"{name}.py"]).returncode:
            failed.append(name)
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
