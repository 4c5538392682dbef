"""The checks that flag whole stretches, against plain models, and what devices lend each other."""

import math
from itertools import combinations, pairwise

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from sensorlake.derive.recompute import computed
from sensorlake.tables.catalog import DERIVED
from sites import SIGNED, Site, at, minutes

GAP, SPAN, LONGEST = 3, 10, 20
STEPS = {"span": f"{SPAN}m", "min_step": 2, "suspect": 3, "fail": 12}
CHECKS = {
    "stuck": {"tolerance": 2, "suspect": "6m", "fail": "12m", "rests_at": [0, [-60, -40]]},
    "jump": STEPS | {"max_step": 5},
    "jump_after_hold": STEPS,
    "offset": STEPS | {"longest": f"{LONGEST}m"},
}
NETWORK = {"cross_sensor": {"suspect": 30, "offsets": {"s1": 7}, "tolerance": "1m"}}


def eventful(seed):
    """Four hours of (minute, whole number or None), with holes, freezes, spikes and offsets."""
    random = np.random.default_rng(seed)
    values = random.integers(-3, 4, 240).cumsum()
    for start in random.integers(0, 240, 9):
        values[start : start + random.choice([1, 1, 4, 12, 25])] += random.choice([-40, -15, 15, 40])
    for start in random.integers(0, 220, 4):
        n = random.integers(4, 20)
        values[start : start + n] = random.choice([values[start], values[start], 0, -50]) + random.integers(0, 2, n)
    kept = [minute for minute in range(240) if random.random() > 0.1 and not 100 <= minute < 100 + seed]
    return [(minute, None if random.random() < 0.02 else int(values[minute])) for minute in kept]


def deliver(site, seeds, minutes=range(240)):
    for seed in seeds:
        site.deliver(f"s{seed}", [(f"0:{minute}", value) for minute, value in eventful(seed) if minute in minutes])
    return site


def new_site(folder):
    return Site(folder, channels={"temp": {"unit": "degC", "checks": CHECKS | NETWORK}})


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    site = deliver(new_site(tmp_path_factory.mktemp("whole")), range(8))
    site.run(at="05:00")
    return site


def plain_stuck(rows):
    valued, runs, found = [row for row in rows if row[1] is not None], [[]], {}
    for row in valued:
        runs += [[]] if runs[-1] and row[0] - runs[-1][-1][0] > GAP else []
        runs[-1].append(row)
    for run in runs:
        found |= {minute: 1 if run[-1][0] - run[0][0] >= 6 else 2 for minute, _ in run}
        for first, last in combinations(range(len(run)), 2):
            times, values = zip(*run[first : last + 1], strict=True)
            if max(values) - min(values) < 2 and (length := times[-1] - times[0]) >= 6:
                found |= {minute: max(found[minute], 4 if length >= 12 else 3) for minute in times}
    return found | {minute: 2 for minute, value in valued if value == 0 or -60 <= value <= -40}


def steps_of(rows):
    return {t: v - u for (s, u), (t, v) in pairwise(rows) if u is not None and v is not None and t - s <= GAP}


def grade(steps, minute, size, most=math.inf):
    around = sorted(abs(step) for other, step in steps.items() if abs(other - minute) <= SPAN)
    usual = min(max(2, around[math.ceil(0.75 * len(around)) - 1]), most)
    return 2 if len(around) < 8 else 4 if size > 12 * usual else 3 if size > 3 * usual else 1


def plain_jump(rows):
    steps, before = steps_of(rows), {t: s for (s, _), (t, _) in pairwise(rows)}
    sizes = {t: min(abs(step), abs(step + steps.get(before[t], 0))) for t, step in steps.items()}
    return {t: grade(steps, t, size, most=5) for t, size in sizes.items()}


def plain_jump_after_hold(rows):
    steps, before = steps_of(rows), {t: s for (s, _), (t, _) in pairwise(rows)}
    return {t: grade(steps, t, abs(step) if steps.get(before[t]) == 0 else 0) for t, step in steps.items()}


def plain_offset(rows):
    steps = steps_of(rows)
    grades = {t: grade(steps, t, abs(step)) for t, step in steps.items()}
    jumps, found = (
        [t for t in steps if grades[t] > 2],
        {t: min(code, 2 if code == 2 else 1) for t, code in grades.items()},
    )

    def level(minute):
        return sum(steps[t] for t in jumps if t <= minute)

    for start in jumps:
        size, was = steps[start], level(start - 1)
        end = next((t for t in jumps if start < t <= start + LONGEST and abs(level(t) - was) <= abs(size) / 3), None)
        if end is None:
            continue
        around = [level(t) - was for t in range(end - LONGEST, start)]
        around += [level(t) - level(end) for t in range(end, start + LONGEST)]
        if sum(away / size > 0.5 for away in around) <= 0.4 * len(around):
            code = min(grades[start], grades[end])
            found |= {t: max(found.get(t, 1), code) for t, _ in rows if start <= t < end}
    return found


@pytest.mark.parametrize("model", [plain_stuck, plain_jump, plain_jump_after_hold, plain_offset])
def test_each_check_gives_the_flags_of_its_plain_model(whole, model):
    expected = []
    for rows in map(eventful, range(8)):
        found = model(rows)
        expected += [9 if value is None else found.get(minute, 2) for minute, value in rows]

    assert whole.rows("refined", f"temp_qc_{model.__name__.removeprefix('plain_')}") == expected
    assert set(expected) == {1, 2, 3, 4, 9}


@pytest.mark.parametrize("checks", [*({name: options} for name, options in CHECKS.items()), CHECKS | NETWORK])
def test_an_hour_has_the_same_flags_when_it_is_refined_from_its_reach_alone(whole, tmp_path, checks):
    site = deliver(Site(tmp_path, channels={"temp": {"unit": "degC", "checks": checks}}), range(8))
    site.run(at="05:00", ingest_only=True)
    snapshot, first = site.lake._project.dataset("weather").head(), int(at("00:00").timestamp()) // 3600
    parts = [computed(snapshot, DERIVED["refined"], pl.DataFrame({"hour": [first + n]}), 10**6) for n in range(4)]

    columns = ["sid", "ts", *(f"temp_qc_{name}" for name in checks)]
    assert_frame_equal(pl.concat(parts).select(columns).sort("sid", "ts"), whole.query("refined").select(columns))


def test_the_flags_are_the_same_when_the_readings_come_late_and_in_pieces(whole, tmp_path):
    site = new_site(tmp_path)
    for seeds, piece in ((range(8), range(125, 240)), (range(7), range(125)), ([7], range(125))):
        deliver(site, seeds, piece).run(at="05:00")

    assert_frame_equal(site.query("refined"), whole.query("refined"))


def test_stuck_flags_from_the_first_reading_and_explains_itself(site):
    checks = {"stuck": {"tolerance": 0.01, "fail": "4m"}, "flat_line": {"tolerance": 0.01, "fail": "4m"}}
    site.configure(channels={"temp": {"unit": "degC", "checks": checks}})
    site.deliver("a", minutes("09:55", 5, [1, 2, 3, 5, 5].__getitem__)).run(at="10:05")
    assert site.rows("refined", "temp_qc_stuck") == [1] * 5

    site.deliver("a", minutes("10:00", 4, [5, 5, 5, 6].__getitem__)).run(at="11:05")
    assert site.rows("refined", "temp_qc_stuck") == [1, 1, 1, 4, 4, 4, 4, 4, 1]
    assert site.rows("refined", "temp_qc_flat_line") == [2, 2, 2, 2, 1, 1, 1, 4, 1]
    assert "stuck: fail" in site.cli("explain", "weather", "a", "temp", "--at", at("09:58"), "--table", "refined").out


def test_the_calm_between_two_spikes_is_no_offset(site):
    site.configure(channels={"temp": {"unit": "degC", "checks": {"offset": CHECKS["offset"]}}})
    site.deliver("a", minutes("09:00", 60, lambda i: 10 * (i in {20, 30, 45, 46, 47}))).run(at="11:00")

    assert [i for i, code in enumerate(site.rows("refined", "temp_qc")) if code == 3] == [20, 30, 45, 46, 47]


def test_flagged_and_rejected_readings_have_no_vote_and_a_review_reaches_the_neighbours(site):
    checks = {"cross_sensor": {"suspect": 2}, "range": {"suspect": [0, 40], "fail": [0, 50]}}
    site.configure(channels={"temp": {"unit": "degC", "checks": checks}})
    site.deliver("a", minutes("09:00", 4, 10)).deliver("b", minutes("09:00", 4, [99, 45, 30, 10].__getitem__))

    def after_review(verdict, start, end):
        site.lake.review("weather", "b", "temp", start=at(start), end=at(end), **{verdict: True}, **SIGNED)
        site.run()
        return site.rows("refined", "temp_qc_cross_sensor", sid="a")

    site.run(at="11:00")
    assert site.rows("refined", "temp_qc_cross_sensor") == [2, 2, 3, 1, 3, 3, 3, 1]
    assert after_review("reject", "09:02", "09:03") == [2, 2, 2, 1]
    assert after_review("accept", "09:01", "09:02") == [2, 3, 2, 1]


def test_cross_sensor_takes_off_each_devices_usual_offset(site):
    check = {"suspect": 2, "offsets": {"hill": -20, 7: 5}, "overrides": [{"sid": "hill", "suspect": 1}]}
    site.configure(channels={"temp": {"unit": "degC", "checks": {"cross_sensor": check}}})
    for sid, values in {"7": [35, 35], "a": [30, 30], "b": [30, 30], "hill": [10, 30]}.items():
        site.deliver(sid, minutes("09:00", 2, values.__getitem__))
    site.run(at="11:00")

    assert site.rows("refined", "temp_qc_cross_sensor") == [1, 1, 1, 1, 1, 1, 1, 3]
