"""`python -m benchmarks [NAME...]` runs the named benchmarks, or all."""

import compileall
import importlib
import os
import pkgutil
import platform
import sys
from pathlib import Path

os.environ.update(DAGSTER_DISABLE_TELEMETRY="1", AWS_EC2_METADATA_DISABLED="true")
_SHARED = {"__main__", "measure", "scoring", "workload", "yardsticks"}
known = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)]) if module.name not in _SHARED]
if unknown := set(sys.argv[1:]) - set(known):
    sys.exit(f"There is no benchmark {', '.join(sorted(unknown))}. Choose from: {', '.join(known)}.")

# As in an installed package, and in those that it is measured against.
for folder in ("pipeline", "benchmarks"):
    compileall.compile_dir(Path(__file__).parents[1] / folder, quiet=1)

print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
for name in sys.argv[1:] or sorted(known, key=lambda name: name != "headline"):
    module = importlib.import_module(f"benchmarks.{name}")
    print(f"\n{name}: {(module.__doc__ or '').splitlines()[0]}", flush=True)
    module.main()
