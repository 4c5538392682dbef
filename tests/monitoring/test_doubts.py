"""What goes in but may be wrong is told by `run`, and fails `status --check` until a person has dealt with it."""

import shlex

import pytest

from sites import SIGNED, at, lines, minutes

SET_BACK = [*minutes("09:00", 4, 1), *minutes("09:02", 4, 2)]


def alarms(site):
    return [each for each in site.lake.status()["weather"].findings if each.alarm]


def test_different_values_for_one_time_in_one_file_need_a_person_until_acknowledged(site):
    result = site.deliver("a", SET_BACK, "a.csv").run(at="10:05")
    (finding,) = alarms(site)

    assert "inbox/a.csv, line 6: a has different values for 2 times from 2026-03-01T09:02:00Z" in finding.text
    assert finding.text in result.warnings[0]
    assert site.cli("status", "--check").status == 1
    assert site.cli(*shlex.split(finding.command.replace("WHO", "tester").replace("WHY", "right"))[1:]).status == 0
    assert site.cli("status", "--check").status == 0
    assert "acknowledged by tester: right" in site.cli("status").out

    assert (site.deliver("a", SET_BACK, "again.csv").run().warnings, alarms(site)) == ([], [])
    site.deliver("a", [("09:30", 1), ("09:30", 2)]).run()
    assert len(alarms(site)) == 1


def test_a_clock_that_is_set_back_between_two_looks_at_a_growing_file_is_seen_too(site):
    site.deliver("a", SET_BACK[:4], "a.csv").run(at="09:04")
    site.append("a.csv", lines("a", SET_BACK[4:])).run(at="10:05")

    assert [each.kind for each in alarms(site)] == ["conflict"]


@pytest.mark.parametrize("name", ["a.csv", "corrected.csv"])
def test_repeats_cells_that_fill_each_other_and_corrections_in_a_new_file_are_no_conflict(site, name):
    site.configure(channels={"temp": {"unit": "degC"}, "soil": {"unit": "degC"}})
    site.deliver("a", [("09:00", 1, None), ("09:00", 1, None), ("09:00", None, 5)], "a.csv").run(at="10:05")
    site.deliver("a", [("09:00", 2, 6)], name).run()

    assert (site.rows("raw", "temp", "soil"), alarms(site)) == ([(2, 6)], [])


@pytest.mark.parametrize("way", ["retract", "review", "reread"])
def test_a_conflict_that_is_mended_is_over(site, way):
    """Were more of its rows of two depths, the file would be refused."""
    rows = "".join(f"2026-03-01 09:{minute:02d},a,1m,5\n" for minute in range(20))
    site.write("a.csv", f"time,sid,depth,temp\n{rows}2026-03-01 09:19,a,2m,4\n").run(at="10:05")
    assert [each.kind for each in alarms(site)] == ["conflict"]

    if way == "review":
        site.lake.review("weather", "a", start=at("09:00"), end=at("10:00"), reject=True, **SIGNED)
    else:
        getattr(site.configure(source={"sid": {"column": "depth"}}).lake, way)("weather", "d0000001", **SIGNED)
    assert alarms(site) == []


def test_an_acknowledgement_may_end_and_may_cover_a_whole_kind(site):
    for n in range(12):
        site.deliver(f"s{n}", SET_BACK)
    site.configure(end="2026-03-01T10:00:00Z").run(at="10:05")
    assert len(alarms(site)) == 12
    assert "no finding `conflcit`" in site.cli("acknowledge", "weather", "conflcit", "--by=x", "--reason=y").err

    assert len(site.lake.acknowledge("weather", "conflict", until=at("12:00"), **SIGNED).ids) == 12
    assert alarms(site) == []
    site.now = at("12:00")
    assert len(alarms(site)) == 12


AHEAD = [("00:00", 5), ("09:03", -20)]


def test_a_line_stamped_hours_after_its_arrival_is_announced_when_it_goes_in(site):
    site.configure(end="2026-03-01T10:00:00Z").deliver("a", AHEAD).run(at="01:10")
    (warning,) = site.run(at="11:00").warnings

    assert "arrived at 2026-03-01T01:10:00Z with readings stamped up to 2026-03-01T09:03:00Z" in warning
    assert (site.rows("raw", "temp"), [each.kind for each in alarms(site)]) == ([5, -20], ["future"])

    site.configure(future="reject").lake.reread("weather", "d0000001", **SIGNED)
    assert (site.rows("raw", "temp"), alarms(site)) == ([5], [])


def test_with_future_reject_it_stays_out_whatever_reads_its_file_again(site):
    site.configure(future="reject").deliver("a", AHEAD).run(at="01:10")
    site.deliver("a", [("10:00", 6)]).run(at="11:00")
    site.configure(channels={"temp": {"unit": "degC"}, "soil": {"unit": "degC"}}).run()
    site.lake.reread("weather", sid="a", **SIGNED)
    site.run()

    assert (site.rows("raw", "temp"), site.rows("rejected", "line")) == ([5, 6], [3])
    assert site.run().since == site.commit
    site.configure(future="wait").run()
    assert site.rows("raw", "temp") == [5, -20, 6]


@pytest.mark.parametrize("labels", [("rain (mm)", "rain (inch)"), ("rain (inch)", "rain"), ("rain (cm)", "rain (in)")])
def test_source_unit_does_not_hide_a_header_that_changes(site, labels):
    site.configure(channels={"rain": {"unit": "mm", "source_unit": "mm"}})
    site.deliver("a", [("09:00", 1)], columns=labels[:1]).run(at="10:05")
    assert alarms(site) == []

    site.deliver("a", [("09:01", 1)], columns=labels[1:]).run()
    assert [each.kind for each in alarms(site)] == ["unit"]

    site.configure(channels={"rain": {"unit": "mm"}}).run()
    assert (alarms(site), 25.4 in site.rows("refined", "rain")) == ([], True)
