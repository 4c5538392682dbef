"""The trace ids that a commit carries. With the `otel` extra set up, they are those of OpenTelemetry spans."""

import os
import re
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING

from ..model.version import VERSION

if TYPE_CHECKING:
    from opentelemetry.trace import Tracer

_IDS: ContextVar[tuple[str, str] | None] = ContextVar("trace", default=None)
_ASKS_FOR_SPANS = ("OTEL_TRACES_EXPORTER", "OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")


@contextmanager
def span(name: str, **attributes: str) -> Iterator[None]:
    """A step of work. Commits made inside the outermost one share a trace id, which `TRACEPARENT` may give."""
    outer = _IDS.get() or _inherited()
    with _exported(name, attributes, outer) as ids:
        token = _IDS.set(ids or (outer[0] if outer else secrets.token_hex(16), secrets.token_hex(8)))
        try:
            yield
        finally:
            _IDS.reset(token)


def trace_ids() -> dict[str, str]:
    trace_id, span_id = _IDS.get() or (secrets.token_hex(16), secrets.token_hex(8))
    return {"trace_id": trace_id, "span_id": span_id}


def _inherited() -> tuple[str, str] | None:
    """The W3C trace context of whatever started this process."""
    found = re.fullmatch(r"00-([0-9a-f]{32})-([0-9a-f]{16})-[0-9a-f]{2}", os.environ.get("TRACEPARENT", ""))
    return (found[1], found[2]) if found else None


@contextmanager
def _exported(name: str, attributes: dict[str, str], outer: tuple[str, str] | None) -> Iterator[tuple[str, str] | None]:
    """An OpenTelemetry span and its ids, if anybody listens."""
    if (tracer := _tracer()) is None:
        yield None
        return
    from opentelemetry import trace

    parent = None
    if outer and not trace.get_current_span().get_span_context().is_valid:
        remote = trace.SpanContext(int(outer[0], 16), int(outer[1], 16), True, trace.TraceFlags(1))
        parent = trace.set_span_in_context(trace.NonRecordingSpan(remote))
    named = {f"sensorlake.{key}": value for key, value in attributes.items()}
    with tracer.start_as_current_span(name, parent, attributes=named) as current:
        ids = current.get_span_context()
        yield (f"{ids.trace_id:032x}", f"{ids.span_id:016x}") if current.is_recording() else None


def _tracer() -> "Tracer | None":
    """Nothing is imported or sent unless the program has loaded OpenTelemetry, or the environment asks for spans."""
    if any(os.environ.get(name, "none") not in ("", "none") for name in _ASKS_FOR_SPANS):
        _set_up()
    if "opentelemetry.trace" not in sys.modules:
        return None
    from opentelemetry import trace

    return trace.get_tracer("sensorlake", VERSION)


@cache
def _set_up() -> None:
    """Exports as the standard variables say, unless the program has its own provider. No run fails for want of it."""
    try:
        from opentelemetry import trace
        from opentelemetry.sdk.resources import Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter, SpanExporter

        if not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
            return
        exporter: SpanExporter = ConsoleSpanExporter(out=sys.stderr)
        if os.environ.get("OTEL_TRACES_EXPORTER") != "console":
            from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter

            exporter = OTLPSpanExporter()
    except ImportError:
        print('No spans are sent. For them, run in the sensorlake checkout: pip install ".[otel]"', file=sys.stderr)
        return
    service = {"service.name": os.environ.get("OTEL_SERVICE_NAME", "sensorlake"), "service.version": VERSION}
    provider = TracerProvider(resource=Resource.create(service))
    provider.add_span_processor(BatchSpanProcessor(exporter))
    trace.set_tracer_provider(provider)
