"""One thing that a person should know."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    """`command` deals with it, or shows more. An `alarm` makes `status --check` fail."""

    kind: str
    text: str
    command: str | None = None
    alarm: bool = False


def counted(n: int, noun: str, plural: str | None = None) -> str:
    return f"{n:,} {noun if n == 1 else plural or noun + 's'}"


def some(words: list[str], limit: int = 5) -> str:
    """The first few, and how many more there are."""
    more = f" and {len(words) - limit:,} more" if len(words) > limit else ""
    return ", ".join(words[:limit]) + more
