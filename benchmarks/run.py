"""Rerun every timing in docs/benchmarks.md, one at a time, and print the tables."""

import subprocess
import sys
from pathlib import Path

for name in ("kernel", "scale", "phenome", "interfaces", "accuracy", "reading", "charts", "latent_class_scale"):
    print(f"\n## {name}", flush=True)
    subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py")], check=True)
