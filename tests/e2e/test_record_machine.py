"""Any sequence of people's entries leaves the record equal to a plain model, and approved numbers where they were.

A time is a minute since the start. The channel `true` corrects `read`, and is the one that gets approved.
"""

import os
import tempfile
from dataclasses import dataclass, field, replace
from datetime import timedelta
from pathlib import Path

import polars as pl
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from sensorlake import SensorlakeError
from sites import DAY, SIGNED, Site

MINUTE, N_HOURS = timedelta(minutes=1), 4
sids, hours, choices = st.sampled_from("xxy"), st.integers(0, N_HOURS - 1), st.integers(0, 1000)
times, sizes = st.sampled_from(range(0, 60 * N_HOURS, 20)), st.sampled_from([-1.0, 0.5, 2.0])


@dataclass(frozen=True)
class Record:
    """What people have entered, by id, and the readings by (sid, minute)."""

    readings: dict = field(default_factory=dict)
    corrections: dict = field(default_factory=dict)
    visits: dict = field(default_factory=dict)
    rejected: frozenset = frozenset()
    everywhere: float = 0

    def of_visits(self, sid, time):
        theirs = sorted(visit[1:] for visit in self.visits.values() if visit[0] == sid)
        before, after = [v for v in theirs if v[0] <= time], [v for v in theirs if v[0] > time]
        if not before:
            return 0
        at, error, reset = before[-1]
        error = 0 if reset else error
        return error + (after[0][1] - error) * (time - at) / (after[0][0] - at) if after else error

    def of_corrections(self, sid, time):
        theirs = [each[1:] for each in self.corrections.values() if each[0] == sid and each[1] <= time < each[2]]
        return sum(first + (last - first) * (time - start) / (end - start) for start, end, first, last in theirs)

    def hour(self, sid, hour):
        """By reading, its corrected value and whether it is rejected."""
        return {
            key: (
                round(value + self.everywhere + self.of_visits(*key) + self.of_corrections(*key), 9),
                (sid, hour) in self.rejected,
            )
            for key, value in self.readings.items()
            if key[0] == sid and key[1] // 60 == hour
        }


def at(minute):
    return DAY + minute * MINUTE


class Entries(RuleBasedStateMachine):
    @initialize()
    def start(self):
        self.folder = tempfile.TemporaryDirectory()
        self.site = Site(Path(self.folder.name), cadence="20m", lateness_horizon="none", end=at(60 * N_HOURS))
        self.site.configure(retention={"history": "1m"}, grace="0s")
        self.record, self.approved, self.held = Record(), {}, []
        self.configure(0)
        for sid in "xy":
            rows = {(sid, minute): 10.0 + minute / 20 for minute in range(0, 60 * N_HOURS, 20) if minute % 60 != 40}
            self.site.deliver(sid, [(at(minute), value) for (_, minute), value in rows.items()], columns=["read"])
            self.record.readings.update(rows)
        self.site.run(at="05:00")

    def teardown(self):
        if hasattr(self, "folder"):
            assert self.site.lake.verify("weather", reproduce=True)["weather"].problems == []
            self.folder.cleanup()

    def moves_approved(self, new):
        """Moving a number back to what was approved is allowed."""
        return any(
            reading not in (self.record.hour(*part).get(key), then.get(key))
            for part, then in self.approved.items()
            for key, reading in new.hour(*part).items()
        )

    def enter(self, act, result):
        """`result` gives the record from the entry's id. The entry is refused just if it moves an approved number."""
        if self.moves_approved(result("new")):
            with pytest.raises(SensorlakeError, match="would move approved numbers"):
                act(self.site.lake)
        else:
            self.record = result(next(iter(act(self.site.lake).ids), None))
            self.site.run()

    @rule(offset=st.sampled_from([0, 4]))
    def configure(self, offset):
        """Settings go through, whatever is approved."""
        corrections = [{"offset": offset, **SIGNED}] if offset else []
        self.site.configure(channels={"read": {"unit": "m"}, "true": {"corrects": "read", "corrections": corrections}})
        self.record = replace(self.record, everywhere=offset)
        self.site.run()

    @rule(sid=sids, start=times, length=st.sampled_from([20, 100]), first=sizes, last=sizes)
    def correct(self, sid, start, length, first, last):
        entry, span = (sid, start, start + length, first, last), {"start": at(start), "end": at(start + length)}
        if entry not in self.record.corrections.values():
            self.enter(
                lambda lake: lake.correct("weather", sid, "read", **span, drift=(first, last), **SIGNED),
                lambda name: replace(self.record, corrections=self.record.corrections | {name: entry}),
            )

    @rule(sid=sids, time=times, error=sizes, reset=st.booleans())
    def visit(self, sid, time, error, reset):
        facts = {"at": at(time + 5), "reference": 8 + error, "found": 8, "reset": reset}
        if all(visit[:2] != (sid, time + 5) for visit in self.record.visits.values()):
            self.enter(
                lambda lake: lake.visit_add("weather", sid, "read", **facts, **SIGNED),
                lambda name: replace(self.record, visits=self.record.visits | {name: (sid, time + 5, error, reset)}),
            )

    @precondition(lambda self: self.record.corrections or self.record.visits)
    @rule(which=choices)
    def void(self, which):
        names = [*self.record.corrections, *self.record.visits]
        name = names[which % len(names)]
        kind, verb = ("visits", "visit_void") if name in self.record.visits else ("corrections", "correct_void")
        left = {other: entry for other, entry in getattr(self.record, kind).items() if other != name}
        self.enter(
            lambda lake: getattr(lake, verb)("weather", name, **SIGNED), lambda _: replace(self.record, **{kind: left})
        )

    @rule(sid=sids, hour=hours)
    def reject(self, sid, hour):
        if (sid, hour) not in self.record.rejected:
            self.enter(
                lambda lake: lake.review("weather", sid, "true", **self.span(hour), reject=True, **SIGNED),
                lambda _: replace(self.record, rejected=self.record.rejected | {(sid, hour)}),
            )

    @rule(sid=sids, hour=hours)
    def backlog(self, sid, hour):
        key = (sid, 60 * hour + 40)
        if key not in self.record.readings and key not in self.held:
            self.site.deliver(sid, [(at(key[1]), 7.0)], columns=["read"]).run(accept_late=True, **SIGNED)
            self.held.append(key) if (sid, hour) in self.approved else self.record.readings.update({key: 7.0})

    @precondition(lambda self: self.held)
    @rule(which=choices)
    def accept(self, which):
        key = self.held[which % len(self.held)]
        name = self.site.query("amendments", sid=key[0]).filter(window=at(key[1] - 40))["amendment_id"].item()
        self.enter(
            lambda lake: lake.decide("weather", name, accept=True, **SIGNED),
            lambda _: replace(self.record, readings=self.record.readings | {key: 7.0}),
        )
        self.held = [each for each in self.held if each not in self.record.readings]

    @rule(sid=sids, hour=hours)
    def approve(self, sid, hour):
        self.site.lake.approve("weather", sid, "true", **self.span(hour), allow_pending=True, **SIGNED)
        self.approved[sid, hour] = self.record.hour(sid, hour)

    @precondition(lambda self: self.approved)
    @rule(which=choices)
    def reopen(self, which):
        sid, hour = list(self.approved)[which % len(self.approved)]
        self.site.lake.reopen("weather", sid, "true", **self.span(hour), **SIGNED)
        del self.approved[sid, hour]

    @rule()
    def compact_and_expire(self):
        """All history goes, but for what approvals need."""
        self.site.lake.compact(force=True)
        self.site.now += 5 * MINUTE
        self.site.lake.expire()

    @invariant()
    def agrees_with_the_model(self):
        parts = [(sid, hour) for sid in "xy" for hour in range(N_HOURS)]
        assert self.read() == {key: each for part in parts for key, each in self.record.hour(*part).items()}
        assert self.site.query("amendments").filter(status="pending").height == len(self.held)
        standing = self.site.query("approvals").filter(pl.col("status") != "reopened")
        assert {(sid, start.hour): status for sid, start, status in standing["sid", "start", "status"].rows()} == {
            part: "approved" if then == self.record.hour(*part) else "outdated" for part, then in self.approved.items()
        }
        if self.approved:
            assert self.read(approved=True) == {
                key: each for then in self.approved.values() for key, each in then.items()
            }

    def read(self, **options):
        rows = self.site.rows("refined", "sid", "ts", "true", "true_qc", channel="true", **options)
        return {(sid, (ts - DAY) // MINUTE): (round(value, 9), flag == 4) for sid, ts, value, flag in rows}

    @staticmethod
    def span(hour):
        return {"start": at(60 * hour), "end": at(60 * hour + 60)}


TestEntries = Entries.TestCase
# A long example takes some ten seconds.
TestEntries.settings = settings(max_examples=40 if os.environ.get("HYPOTHESIS_PROFILE") == "long" else 3)


def test_the_model_holds_from_a_refusal_through_an_outdated_approval_to_a_reopening():
    """The quick profile may never draw these steps in a row."""
    entries = Entries()
    entries.start()
    steps = [
        lambda: entries.visit("x", 20, 2.0, False),
        lambda: entries.approve("x", 1),
        lambda: entries.visit("x", 200, 0.5, True),
        lambda: entries.backlog("x", 1),
        lambda: entries.configure(4),
        entries.compact_and_expire,
        lambda: entries.accept(0),
        lambda: entries.reopen(0),
        lambda: entries.accept(0),
    ]
    for step in steps:
        step()
        entries.agrees_with_the_model()

    assert (len(entries.record.visits), entries.held, ("x", 100) in entries.record.readings) == (1, [], True)
    entries.teardown()
