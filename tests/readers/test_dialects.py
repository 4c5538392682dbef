"""Tables written in random dialects are read back the same, and damaged ones give only clear refusals."""

import csv
import io
import os
import random
from datetime import UTC, datetime, timedelta, timezone

import pytest

from sensorlake.model.errors import UnreadableError
from sensorlake.readers import Piece, describe, read
from texts import request_of, rows_in_parts

N_SEEDS = 60 if os.environ.get("HYPOTHESIS_PROFILE") == "long" else 2
N_FILES = 40
CHANNELS = {"temp": {}, "flow": {"unit": "m^3/s"}}
TIMES = [
    {"time": "%Y-%m-%d %H:%M:%S"},
    {"Timestamp": "%Y-%m-%dT%H:%M:%S"},
    {"Date Time": "%m/%d/%y %I:%M:%S %p"},
    {"DateTime": "%d-%b-%Y %H:%M:%S"},
    {"TIMESTAMP": "%Y%m%d%H%M%S"},
    {"Datum": "%d.%m.%Y", "Zeit": "%H:%M:%S"},
    {"Date": "%d/%m/%Y", "Time": "%H:%M:%S"},
    {"year": "%Y", "doy": "%j", "hhmm": "%H%M", "sec": "%S"},
    {"YYYY": "%Y", "MM": "%m", "DD": "%d", "hh": "%H", "mm": "%M", "ss": "%S"},
]
PREAMBLES = ["Météo du port", "# exported 2026-05-01 12:00", "Operator{}Ann", "Rows{}12", "", "Start{}2026-03-01"]


def a_table(chance):
    """The first row settles the order of the date and the decimal mark."""
    start = datetime(2026, chance.randint(1, 12), chance.randint(13, 28), 6, tzinfo=UTC)
    step = timedelta(seconds=chance.choice([1, 61, 3600, 90_000]))
    number = lambda: chance.choice([None, chance.randint(-900, 9000), round(chance.uniform(-900, 9000), 3)])  # noqa: E731
    rows = [(start + n * step, chance.choice(["a", "b-7"]), number(), number()) for n in range(chance.randint(1, 8))]
    return [(start, "a", 12.5, 3.25), *rows[1:]]


def written(chance, table):
    separator, decimal, groups = chance.choice(",;\t|"), chance.choice(".,"), chance.choice(["", "", "mark", "\xa0"])
    times, marker = chance.choice(TIMES), chance.choice(["", "NAN", "MM", "---", "#N/A", "-9999", "1.#QNAN"])
    hours = chance.choice([0, 0, -5, 2])
    thousands = {".": ",", ",": "."}[decimal] if groups == "mark" else groups

    def number(value):
        return marker if value is None else f"{value:,}".translate({44: thousands, 46: decimal})

    names = [*times, "Station", chance.choice(["temp", "Temp (°C)", " TEMP ", "Temp [deg C]"]), "flow", "note"]
    rows = [
        [
            *(f"{time.astimezone(timezone(timedelta(hours=hours))):{f}}" for f in times.values()),
            sid,
            *map(number, values),
            "ok",
        ]
        for time, sid, *values in table
    ]
    rows[-1][-1] = chance.choice(["ok", "", 'a "b"; c, d'])
    head = [names] + ([[""] * (len(times) + 1) + ["°C", "m3/s", ""]] if chance.random() < 0.3 else [])
    order = list(range(len(names)))
    if len(times) < 3:
        chance.shuffle(order)
    quoting = chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])

    def line(cells):
        csv.writer(text := io.StringIO(), delimiter=separator, quoting=quoting).writerow(cells[at] for at in order)
        return text.getvalue().removesuffix("\r\n")

    lines = [each.format(separator) for each in chance.sample(PREAMBLES, chance.randint(0, 3))]
    lines += [f"Time zone: UTC{hours:+}"] * bool(hours) + [line(cells) for cells in head]
    for row in rows:
        lines += [line(row), *chance.choice([[]] * 8 + [[""], ["# checked"], [line(cells) for cells in head]])]
    lines += chance.choice([[], [], ["End of data"], [separator * 3]])
    end = chance.choice(["\n", "\r\n", "\r"])
    return (end.join(lines) + end).encode(chance.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))


@pytest.mark.parametrize("seed", range(N_SEEDS))
def test_a_table_in_a_random_dialect_is_read_back_the_same(seed):
    chance, request = random.Random(seed), request_of(CHANNELS, sid=None)
    tables = [a_table(chance) for _ in range(N_FILES)]
    files = [written(chance, table) for table in tables]

    reading = read([Piece(str(n), data) for n, data in enumerate(files)], request)

    for number, (table, data) in enumerate(zip(tables, files, strict=True)):
        assert reading.reports[number].error is None, data
        assert reading.rows.filter(_piece=number).select("ts", "sid", *CHANNELS).rows() == table, data
        assert reading.rejected.filter(_piece=number).is_empty(), data
    assert reading.unreadable.is_empty()
    for table, data in list(zip(tables, files, strict=True))[:6]:
        # A title with nothing under it is refused until more comes.
        cuts = sorted(chance.sample(range(60, len(data)), 3))
        assert rows_in_parts(data, cuts, request, "ts", "sid", *CHANNELS) == table, (data, cuts)


def damaged(chance, data):
    scraps = [b'"', b"\n", b"\r", b",", b";", b"\t", b" ", b"\0", b"\xff", b"#", b"-", b":", b"(", b"9" * 25, b"_line"]
    scraps += [b"time", b"TOA5", b"1e999", b"+99:99", "٣".encode(), b"^a$", b"*", b"ts", b"value", b"variable"]
    for _ in range(chance.randint(1, 6)):
        at, other = chance.randint(0, len(data)), chance.randint(0, len(data))
        scrap = chance.choice([chance.choice(scraps), b"", chance.randbytes(2), data[other : other + 30]])
        data = data[:at] + scrap + data[at + chance.choice([0, 0, 1, 3, 20]) :]
    return data[: chance.choice([None, None, chance.randint(0, len(data))])]


@pytest.mark.parametrize("seed", range(N_SEEDS))
def test_damaged_files_give_rows_or_a_clear_refusal_and_the_same_in_any_batch(seed):
    chance, request = random.Random(seed), request_of(CHANNELS, sid=None, timezone="Europe/Brussels")
    pieces = [Piece(f"{n}.csv", damaged(chance, written(chance, a_table(chance)))) for n in range(N_FILES)]

    together = read(pieces, request)

    for number, piece in enumerate(pieces):
        error = together.reports[number].error
        assert error is None or (error.startswith(piece.path) and error.endswith(".")), piece
        assert "parser failed" not in (error or ""), piece
        lines = [line for rows in (together.rows, together.rejected) for line in rows.filter(_piece=number)["_line"]]
        assert len(set(lines)) == len(lines), piece
    for number, piece in enumerate(pieces[:12]):
        alone = read([piece], request)
        assert alone.reports[0] == together.reports[number], piece
        assert alone.rows.drop("_piece").equals(together.rows.filter(_piece=number).drop("_piece")), piece
        try:
            describe(piece.path, piece.data)
        except UnreadableError as error:
            assert str(error).startswith(piece.path) and "parser failed" not in str(error), piece
