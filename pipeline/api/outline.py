"""A number's trace in words, for the terminal and the pages alike."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from ..model.flags import REVIEW_WORDS, Flag
from ..model.wording import counted
from ..query.traces.explain import Trace
from ..query.traces.provenance import in_words
from ..registry.climatology import naming_tables

_READINGS_SHOWN = 24


@dataclass(frozen=True)
class Node:
    """A line, and those that stand under it."""

    text: str
    parts: list["Node"] = field(default_factory=list)


def outline(trace: Trace) -> Node:
    states = [*map(_state, trace.get("states", ()))] or ["none on record: no calibration or clock offset"]
    parts = [
        *_branch("Computed", _derivation(trace)),
        *_branch("Approval", map(_approval, trace["approvals"])),
        *_origin(trace),
        *_branch("Changed", _changes(trace)),
        *_branch("Windows", _windows(trace)),
        *_branch("Amendments", map(_amendment, trace["amendments"])),
        *_branch("Files", map(_file, trace.get("deliveries", ()))),
        *_branch("Device state", states if "states" in trace else ()),
        *_branch("Reviews", map(_review, trace["reviews"])),
        *_branch("Verdicts", _verdicts(trace)),
        *_branch("Readings", _readings(trace)),
        *_branch("Expired", [trace["expired"]] if "expired" in trace else ()),
    ]
    return Node(_headline(trace), parts)


def _branch(title: str, lines: Iterable[str]) -> Iterator[Node]:
    if parts := [*map(Node, lines)]:
        yield Node(title, parts)


def _origin(trace: Trace) -> Iterator[Node]:
    """How a derived or corrected channel came about, down to the files of its inputs."""
    if how := trace.get("computed_from"):
        yield Node("Computed from", [*map(Node, in_words(how)), *map(_input, how["inputs"])])


def _input(source: Trace) -> Node:
    where = f" in {source['dataset']}, as of its commit {source['as_of'] or 0}" if "dataset" in source else ""
    how_lent = ", interpolated" if source.get("interpolated") else ""
    parts = [
        *_origin(source),
        *_branch("Files", map(_file, source.get("deliveries", ()))),
        *_branch("Device state", map(_state, source.get("states", ()))),
        *_branch("Reviews", map(_review, source.get("reviews", ()))),
        *_branch("Readings", _readings(source)),
    ]
    return Node(f"{source['name']}: {source['channel']} of {source['sid']}{where}{how_lent}", parts)


def _number(value: Any) -> str:
    return "empty" if value is None else f"{value:.10g}" if isinstance(value, float) else str(value)


def _word(code: int | None) -> str:
    return Flag(code or Flag.NOT_EVALUATED).name.lower().replace("_", " ")


def _headline(trace: Trace) -> str:
    number, channel, unit = trace["number"], trace["channel"], f" {trace['unit']}" if trace["unit"] else ""
    lead = f"{trace['dataset']}, {trace['sid']}, {channel}"
    if trace["table"] == "refined":
        return f"{lead}, at {number['ts']}: {_number(number[channel])}{unit}, {_word(number[f'{channel}_qc'])}"
    if trace["table"] == "filled":
        band = f" ± {number['uncertainty']:.2g}" if number["uncertainty"] is not None else ""
        how = {
            "linear": "estimated by a straight line",
            "neighbours": f"estimated from {number['neighbours'] or 'neighbours'}",
        }
        value = f"{_number(number['value'])}{band}{unit}"
        return f"{lead}, at {number['ts']}: {value}, {how.get(number['method'], 'measured')}"
    shown = [name for name in ("mean", "uncertainty", "sum") if number.get(name) is not None]
    stats = [f"{name} {_number(number[name])}{unit}" for name in shown]
    when = number.get("date") or trace["window"]
    basis = f"from {number['n']} of {number['n_expected']} readings"
    basis += f", {number['n_filled']} of them estimated" if number.get("n_filled") else ""
    return f"{lead}, {trace['table']} {when}: {', '.join(stats) or 'no value'}, {basis}"


def _derivation(trace: Trace) -> Iterator[str]:
    derivation, cutoff = trace["derivation"], trace["cutoff"]
    yield f"cut-off: commit {cutoff['commit']}, at {cutoff['ts']}"
    yield f"under the settings of commit {derivation['settings_commit']}, by algorithm {derivation['algorithm']}"
    for table in naming_tables(trace["settings"].get("checks", {}).get("climatology")):
        yield f"with the climatology {table['table']}, manifest {table['manifest']}"
    if derivation["stale"]:
        yield f"stale now ({derivation['stale']}): the next run recomputes it"


def _changes(trace: Trace) -> Iterator[str]:
    for change in trace.get("changes", ()):
        if change["statistic"] in {"mean", "sum", "n", "value", "qc"}:
            moved = f"{change['statistic']} from {_number(change['before'])} to {_number(change['after'])}"
            yield f"{moved} in commit {change['commit']}, at {change['ts']}: {change['cause']}"


def _windows(trace: Trace) -> Iterator[str]:
    windows = trace.get("windows", ())
    own = [window for window in windows if not window["neighbour"]]
    shown = own if len(own) <= 3 else [window for window in own if window["n_original"] != window["n_records"]]
    for window in shown:
        at_close = f", {window['n_original']:,} at closing" if window["n_original"] is not None else ""
        version = f"version {window['version']} (commit {window['commit']})"
        yield f"{window['window']}: {version}, {counted(window['n_records'], 'record')}{at_close}"
    if n := len(own) - len(shown):
        yield f"{counted(n, 'window')} with as many records as at closing"
    if n := len(windows) - len(own):
        yield f"{counted(n, 'neighbouring window')}, seen by the checks"


def _amendment(row: Trace) -> str:
    decided = f" by {row['decided_by']}" if row["decided_by"] else ""
    why = f": {row['reason']}" if row["reason"] else ""
    brought = f"{row['n_new']} new and {row['n_revised']} revised from {row['delivery_id']}"
    return f"{row['amendment_id']} to {row['window']}: {brought}, {row['status']}{decided}{why}"


def _approval(row: Trace) -> str:
    given = f"{row['approval_id']}, {row['start']} to {row['end']}, approved by {row['by']}: {row['reason']}"
    if row["status"] == "reopened":
        return f"{given}; reopened by {row['reopened_by']}: {row['reopen_reason']}"
    since = "; outdated: numbers in it have moved since" if row["status"] == "outdated" else ""
    return f"{given} (commit {row['commit']}){since}"


def _file(row: Trace) -> str:
    lines = f"line {row['first_line']}" if row["n_lines"] == 1 else f"lines {row['first_line']} to {row['last_line']}"
    return f"{row['path']}, {lines} ({row['delivery_id']}, received {row['received_ts']})"


def _state(row: Trace) -> str:
    told = {"sid", "valid_from", "valid_to", "state_id", "event_id", "recorded_ts", "by", "reason"}
    facts = ", ".join(
        f"{name} {_number(value)}" for name, value in row.items() if name not in told and value is not None
    )
    signed = f"{row['event_id']} by {row['by']}: {row['reason']}"
    return f"{row['state_id'] or 'no details'} from {row['valid_from']}: {facts} ({signed})"


def _review(row: Trace) -> str:
    signed = f"by {row['by']}: {row['reason']} (recorded {row['recorded_ts']})"
    return f"{row['start']} to {row['end']} {REVIEW_WORDS.get(row['verdict'], row['verdict'])} {signed}"


def _verdicts(trace: Trace) -> Iterator[str]:
    readings = trace.get("readings", ())
    for check in readings[0]["verdicts"] if readings else ():
        counts = Counter(_word(reading["verdicts"][check]) for reading in readings)
        yield f"{check}: " + (
            next(iter(counts)) if len(readings) == 1 else ", ".join(f"{n} {word}" for word, n in counts.most_common())
        )


def _readings(trace: Trace) -> Iterator[str]:
    """All of a few readings; of many, those that were flagged or revised."""
    readings = shown = trace.get("readings", ())
    if len(readings) > _READINGS_SHOWN:
        notable = [r for r in readings if {3, 4} & set(r["verdicts"].values()) or len(r["sources"] or ()) > 1]
        shown = notable[:_READINGS_SHOWN]
    for reading in shown:
        sources = reading["sources"] or ()
        origin = "; ".join(
            f"{s['path']}:{s['line']}" + ("" if s["stands"] or len(sources) == 1 else f" had {_number(s['value'])}")
            for s in sources
        )
        raw = f" (raw {_number(reading['raw'])})" if reading["raw"] not in (None, reading["value"]) else ""
        flags = [
            f"{check} {_word(code)}"
            for check, code in reading["verdicts"].items()
            if code in (3, 4) or (check, code) == ("review", 1)
        ]
        notes = ", ".join([_word(reading["summary"]), *flags, *([] if reading["used"] else ["left out"])])
        yield f"{reading['ts']}  {_number(reading['value'])}{raw}  {notes}  {origin}"
    if n := trace.get("n_readings", 0) - len(shown):
        yield f"{counted(n, 'more reading')}; --format json lists them"
