"""`python -m sensorlake`."""

from .cli import main

main()
