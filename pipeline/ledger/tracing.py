"""The trace ids that a commit carries."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_IDS: ContextVar[tuple[str, str] | None] = ContextVar("trace", default=None)


@contextmanager
def span(name: str, **attributes: str) -> Iterator[None]:
    """A step of work. Commits made inside the outermost one share a trace id."""
    outer = _IDS.get()
    token = _IDS.set((outer[0] if outer else secrets.token_hex(16), secrets.token_hex(8)))
    try:
        yield
    finally:
        _IDS.reset(token)


def trace_ids() -> dict[str, str]:
    trace_id, span_id = _IDS.get() or (secrets.token_hex(16), secrets.token_hex(8))
    return {"trace_id": trace_id, "span_id": span_id}
