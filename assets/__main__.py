"""The commands that need Dagster. The command line hands over to this process, as it may not import upward."""

import sys
from pathlib import Path

from sensorlake.cli.app import exit_statuses

from .launch.demo import demo
from .launch.up import serve

with exit_statuses():
    command, folder, *port = sys.argv[1:]
    sys.exit(demo(Path(folder)) if command == "demo" else serve(Path(folder), int(port[0])))
