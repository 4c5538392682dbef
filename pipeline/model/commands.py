"""The commands that are offered to people."""

import shlex
from datetime import datetime

from .time import iso

# What stands in an offered command for its signature. Neither can go on record.
WHO, WHY = "WHO", "WHY"


def command(verb: str, *arguments: str, signed: bool = False, **options: str | datetime | bool) -> str:
    """A command that a shell takes as it is, whatever its words. `from_` is `--from`, and True makes a flag."""
    given = [word for name, value in options.items() for word in _option(name, value)]
    given += ["--by", WHO, "--reason", WHY] * signed
    # Only after `--` is a sid such as -1 not taken for an option.
    words = [*given, "--", *arguments] if any(each.startswith("-") for each in arguments) else [*arguments, *given]
    return shlex.join(["sensorlake", *verb.split(), *words])


def _option(name: str, value: str | datetime | bool) -> list[str]:
    flag = f"--{name.rstrip('_').replace('_', '-')}"
    if isinstance(value, bool):
        return [flag] * value
    return [flag, iso(value) if isinstance(value, datetime) else value]
