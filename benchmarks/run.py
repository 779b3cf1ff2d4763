"""Rerun every timing in docs/results/speed.md and docs/results/samplers.md, one at a time."""

import subprocess
import sys
from pathlib import Path

SAMPLERS = "kernel", "many_conditions"
COMMANDS = "scale", "phenome", "interfaces", "accuracy", "reading", "charts", "latent_class_scale"

for name in (*SAMPLERS, *COMMANDS):
    print(f"\n## {name}", flush=True)
    subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py")], check=True)
