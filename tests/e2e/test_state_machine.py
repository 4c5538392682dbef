"""Any sequence of events leaves the lake equal to a plain model. HYPOTHESIS_PROFILE=long tries many more."""

import contextlib
import os
import tempfile
from datetime import timedelta
from pathlib import Path

import polars as pl
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from plain_model import SPIKE, Model
from sensorlake import SensorlakeError
from sensorlake.store import LocalStore
from sensorlake.store.base import ZONES
from servers import FailingStore
from sites import DAY, SIGNED, Site, lines

MINUTE = timedelta(minutes=1)
HEADER = "time,sid,a,b\n"
# The readings lie on both sides of the first midnight.
FIRST, LAST = 22 * 60, 25 * 60 + 45
values = st.sampled_from([None, 1.0, 2.0, 8.0])
choices = st.integers(0, 1000)
budgets = st.sampled_from(["2GiB", "32KiB"])


@st.composite
def readings(draw):
    sid, start = draw(st.sampled_from("xxy")), draw(st.sampled_from(range(FIRST, LAST, 15)))
    cells = draw(st.lists(st.tuples(values, values), min_size=1, max_size=6))
    return [((sid, minute), row) for minute, row in zip(range(start, LAST, 15), cells, strict=False)]


def minute_of(time):
    return (time - DAY) // MINUTE


def text(rows):
    return "".join(lines(sid, [(DAY + minute * MINUTE, *cells)]) for (sid, minute), cells in rows)


class Lake(RuleBasedStateMachine):
    @initialize(
        hold=st.sampled_from(["all", "revisions"]),
        first=readings(),
        now=st.sampled_from([25, 27, 31]),
        layout=st.sampled_from(["packed", "per_device"]),
    )
    def start(self, hold, first, now, layout="packed"):
        self.folder = tempfile.TemporaryDirectory()
        channels = {"a": {"unit": "m", "checks": {"spike": {"fail": SPIKE}}}, "b": {"unit": "m"}}
        self.site = Site(Path(self.folder.name), cadence="15m", lateness_horizon="3h", hold=hold, channels=channels)
        self.site.configure(compaction={"quiet": "0s"}, layout=layout)
        self.model, self.now = Model(hold), now * 60
        # The rows of each file, those not yet taken, and by delivery what was sent and whether bytes were banned.
        self.files, self.waiting, self.sent, self.banned, self.past = {}, {}, {}, set(), {}
        self.is_computed, self.n_runs = False, 0
        self.deliver(first)
        self.run()

    def teardown(self):
        if hasattr(self, "folder"):
            assert self.site.lake.verify("weather", reproduce=True)["weather"].problems == []
            self.folder.cleanup()

    @property
    def lake(self):
        self.site.now = DAY + self.now * MINUTE
        return self.site.lake

    def within(self, budget):
        """The lake under a memory budget that may be too small to fold more than one window at once."""
        self.site.configure(project={"memory_budget": budget})
        lake = self.lake
        self.site.configure(project={"memory_budget": "2GiB"})
        return lake

    @rule(rows=readings())
    def deliver(self, rows):
        name = f"{len(self.files)}.csv"
        self.files[name], self.waiting[name] = list(rows), list(rows)
        self.site.write(name, HEADER + text(rows))

    @rule(which=choices)
    def resend(self, which):
        self.deliver(self.pick(self.sent.values(), which))

    @rule(which=choices, value=st.sampled_from([3.0, 9.0]))
    def revise(self, which, value):
        self.deliver([(key, (value, None)) for key, _ in self.pick(self.sent.values(), which)[:2]])

    @rule(which=choices, rows=readings())
    def grow(self, which, rows):
        name = self.pick(self.files, which)
        if rows := [row for row in rows if row[0] not in dict(self.waiting.get(name, []))]:
            self.waiting[name] = self.waiting.pop(name, []) + rows
            self.site.append(name, text(rows))

    @rule(minutes=st.sampled_from([20, 60, 200, 1500]))
    def advance_and_run(self, minutes):
        self.now += minutes
        self.run()

    @rule()
    def run(self):
        self.lake.run()
        for rows in self.waiting.values():
            if text(rows) in self.banned:
                self.model.n_deliveries += 1
            else:
                self.model.take(rows, self.now)
                self.sent[self.model.n_deliveries] = rows
        self.waiting = {}
        self.model.close(self.now)
        self.n_runs += 1
        self.is_computed = True

    @rule(call=st.integers(1, 80))
    def crash_and_run_again(self, call):
        self.site.store = FailingStore(LocalStore(self.site.folder / "lake"), at=call, fault="crash")
        with contextlib.suppress(SensorlakeError):
            self.lake.run()
        self.site.store = None
        self.run()

    @precondition(lambda self: self.model.amendments and self.model.expired is None)
    @rule(which=choices, accept=st.booleans(), budget=budgets)
    def decide(self, which, accept, budget):
        key = self.pick(self.model.amendments, which)
        self.within(budget).decide("weather", self.amendments()[key][0], accept=accept, **SIGNED)
        self.model.amendments[key] = "accepted" if accept else "rejected"
        self.is_computed = False

    @precondition(lambda self: self.model.deliveries and self.model.expired is None)
    @rule(which=choices, budget=budgets)
    def retract(self, which, budget):
        delivery = self.pick(self.model.deliveries, which)
        self.within(budget).retract("weather", str(delivery), **SIGNED)
        self.model.retract(delivery)
        self.banned.add(text(self.sent[delivery]))
        self.is_computed = False

    @precondition(lambda self: self.model.deliveries and self.model.expired is None)
    @rule(which=choices, hours_east=st.integers(0, 1), budget=budgets)
    def reread(self, which, hours_east, budget):
        delivery = self.pick(self.model.deliveries, which)
        self.within(budget).reread("weather", str(delivery), timezone=f"+0{hours_east}:00", **SIGNED)
        self.model.reread(delivery, [((sid, t - 60 * hours_east), cells) for (sid, t), cells in self.sent[delivery]])
        self.is_computed = False

    @precondition(lambda self: self.model.expired is None and not self.waiting)
    @rule(which=choices, is_cut=st.booleans())
    def lose_an_object_and_repair(self, which, is_cut):
        """Live or replaced, it comes back, and so every answer about the past does."""
        stored = [path for zone in ZONES for path in sorted((self.site.folder / "lake" / zone).rglob("*.*.*"))]
        # The end of a name is random, and must not decide the choice.
        path = self.pick(sorted(stored, key=lambda path: (path.suffixes, path.parent, path.name[:64])), which)
        path.write_bytes(b"PAR1") if is_cut else path.unlink()
        assert self.lake.repair("weather", **SIGNED).problems == []
        assert self.lake.query("weather", "repairs")["n_lost"].sum() == 0
        self.run()

    @precondition(lambda self: self.model.expired is None and not self.waiting)
    @rule(days=st.sampled_from([1, 30]), expires=st.booleans())
    def leap_and_repair(self, days, expires):
        self.run()
        self.now += days * 24 * 60
        self.site.configure(retention={"lake_raw": "20d"} if expires else {})
        self.lake.run()
        self.lake.expire("weather")
        self.now -= days * 24 * 60
        self.site.configure(retention={})
        assert self.lake.repair("weather", **SIGNED).problems == []

    @rule()
    def compact(self):
        self.lake.compact("weather")

    @rule()
    def sweep(self):
        """Deleting what crashes left behind, and what has had its grace, may change no answer."""
        self.now += 8 * 24 * 60
        self.lake.expire("weather")
        self.run()

    # No precondition asks the lake: the same draws must offer the same rules, wherever a crash fell among the threads.
    @precondition(lambda self: self.n_runs > 4 and not self.model.amendments and not self.waiting)
    @rule()
    def expire_the_raw_data(self):
        self.site.configure(retention={"lake_raw": "2d"})
        self.now += 5 * 24 * 60
        self.run()
        self.lake.expire("weather")
        self.model.expire()
        self.past = {commit: {t: rows for t, rows in then.items() if t != "raw"} for commit, then in self.past.items()}

    @invariant()
    def agrees_with_the_model(self):
        lake, model = self.lake, self.model
        expected = {"raw": model.raw()}
        if self.is_computed:
            expected |= {"refined": model.spikes(), "hourly": model.means(60), "daily": model.means(24 * 60)}
            assert lake.query("weather", "stale").is_empty()
        assert {table: self.read(lake, table) for table in expected} == expected

        windows = lake.query("weather", "windows").head(30).select("n_original", "n_records").rows()
        assert windows == [(n, model.n_records(hour)) for hour, n in sorted(model.original.items())[:30]]
        held = {key: status for key, (_, status) in self.amendments().items() if status != "applied"}
        assert held == model.amendments
        gaps = lake.query("weather", "gaps").filter(pl.col("status") != "filled").select("sid", "start", "end").rows()
        hours = {(sid, hour) for sid, *span in gaps for hour in range(*(minute_of(edge) // 60 for edge in span))}
        assert hours == model.absent()

        commit = lake.query("weather", "commits").height
        self.past[commit] = expected
        earlier = self.pick(self.past, commit * 7)
        assert {table: self.read(lake, table, earlier) for table in self.past[earlier]} == self.past[earlier]

    def read(self, lake, table, as_of=None):
        rows = lake.query("weather", table, as_of=as_of).to_dicts()
        if table == "raw":
            return {(row["sid"], minute_of(row["ts"])): (row["a"], row["b"]) for row in rows}
        if table == "refined":
            return {(row["sid"], minute_of(row["ts"])): row["a_qc_spike"] for row in rows}
        return {(r["sid"], minute_of(r["window"])): (r["n"], r["mean"]) for r in rows if r["channel"] == "a"}

    def amendments(self):
        rows = self.lake.query("weather", "amendments").select("window", "delivery_id", "amendment_id", "status").rows()
        return {(minute_of(window) // 60, int(by[1:])): (name, status) for window, by, name, status in rows}

    @staticmethod
    def pick(among, which):
        return list(among)[which % len(among)]


TestLake = Lake.TestCase
if os.environ.get("HYPOTHESIS_PROFILE") != "long":
    TestLake.settings = settings(max_examples=6)


def test_the_model_holds_through_a_crash_a_loss_a_leap_a_compaction_and_the_expiry_of_raw_data():
    """The quick profile may never draw these steps in a row."""
    lake, backlog = Lake(), [(("x", FIRST + 15), (2.0, None))]
    lake.start("all", [(("x", FIRST), (1.0, 8.0))], 25)
    steps = [
        lambda: lake.deliver(backlog),
        lambda: lake.crash_and_run_again(25),
        lambda: lake.lose_an_object_and_repair(3, True),
        lambda: lake.leap_and_repair(30, True),
        lake.compact,
        lake.expire_the_raw_data,
        lambda: lake.resend(1),
        lake.sweep,
    ]
    for step in steps:
        step()
        lake.agrees_with_the_model()

    assert (lake.model.raw(), list(lake.model.amendments.values())) == ({}, ["pending"])
    lake.teardown()
