"""Reading a text as ingest would, with no lake."""

from datetime import UTC, datetime

from sensorlake.readers import Piece, Request, framing, read
from sensorlake.settings import Channel, Source


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def request_of(channels=None, options=None, **source):
    source = {"path": "*", "timezone": "UTC", "sid": {"value": "a"}} | source
    channels = channels or {"temp": {}}
    return Request(
        Source.model_validate({key: value for key, value in source.items() if value is not None}),
        {name: Channel.model_validate({"unit": "degC"} | given) for name, given in channels.items()},
        **options or {},
    )


def as_bytes(text):
    return text if isinstance(text, bytes) else text.encode()


def read_text(text, channels=None, options=None, name="inbox/f.csv", **source):
    return read([Piece(name, as_bytes(text))], request_of(channels, options, **source))


def rows_of(text, *columns, **settings):
    """These columns of a text that must be read without a fault."""
    reading = read_text(text, **settings)
    assert reading.reports[0].error is None
    assert reading.rejected.rows() == []
    return reading.rows[columns[0]].to_list() if len(columns) == 1 else reading.rows.select(columns).rows()


def error_of(text, **settings):
    reading = read_text(text, **settings)
    assert reading.rows.is_empty()
    return reading.reports[0].error or ""


def pieces_of(data, cuts, request):
    """The pieces and readings that ingest gets from a file that it sees at these lengths, and at last whole."""
    data, offset, head, last = as_bytes(data), 0, None, None
    for size in (*cuts, len(data)):
        end = framing(data[:size]).whole(data[:size])
        if end <= offset:
            continue
        if head is None:
            piece = Piece("inbox/f.csv", data[:end])
        else:
            piece = Piece("inbox/f.csv", data[:head] + data[offset:end], head, last.last_line + 1, last.memo)
        reading = read([piece], request)
        yield piece, reading
        (report,) = reading.reports
        if not report.error and (head is not None or reading.rows.height or reading.rejected.height):
            offset, head, last = end, report.head if head is None else head, report


def rows_in_parts(data, cuts, request, *columns):
    rows = {}
    for _, reading in pieces_of(data, cuts, request):
        assert reading.reports[0].error is None
        rows |= dict(zip(reading.rows.select("_line", "sid").rows(), reading.rows.select(columns).rows(), strict=True))
    return [rows[key] for key in sorted(rows)]


def line_ends(text):
    return [at + 1 for at, byte in enumerate(as_bytes(text)) if byte == 10]
