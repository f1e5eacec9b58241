"""Every benchmark, each in a process of its own: `python -m tests.benchmarks`."""

import subprocess
import sys

for name in ("posteriors", "regressions", "algebra", "symbolic", "families", "jitted", "wide", "answers"):
    print(f"\n## {name.capitalize()}\n", flush=True)
    subprocess.run([sys.executable, "-m", f"tests.benchmarks.{name}"], check=True)
