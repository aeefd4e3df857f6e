"""Every benchmark that needs no clones of other repositories. Run: python -m benchmarks"""

import subprocess
import sys

NAMES = (
    "guard",
    "proxy",
    "scan",
    "evals",
    "rule_changes",
    "pages",
    "commands",
    "slack",
    "audit",
    "overhead",
    "daemon",
    "pull_requests",
)

for name in NAMES:
    print(f"\n== {name}", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
