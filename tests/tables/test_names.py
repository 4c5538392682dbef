"""Any channel name that the settings accept survives to every table with its values."""

import json
import re
from pathlib import Path

import polars as pl
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

import sensorlake
from lakes import compact, problems
from sensorlake.settings import DatasetSettings
from sites import SIGNED, Site, at, minutes


def is_accepted(name):
    given = {"start": at("00:00"), "cadence": "1m", "sources": [{"path": "x"}], "channels": {name: {"unit": "m"}}}
    try:
        return bool(DatasetSettings.model_validate(given))
    except ValidationError:
        return False


def words_of_the_source():
    """The likeliest to collide: whatever the code itself may call a column."""
    text = "".join(path.read_text() for path in sorted(Path(sensorlake.__file__).parent.rglob("*.py")))
    return sorted({word for pair in re.findall(r'"([a-z]\w*)"|\b([a-z]\w*)=', text) for word in pair if word})


def require_survival(folder, names):
    checks = {"range": {"fail": [0, 10**6]}, "spike": {"fail": 10**6}}
    channels = {name: {"unit": "m", "from": f"c{n}", "checks": checks} for n, name in enumerate(names)}
    site, headers = Site(folder, channels=channels, cadence="1h"), [f"c{n}" for n in range(len(names))]
    values = {name: 1000.5 + n for n, name in enumerate(names)}
    for sid in "ab":
        site.deliver(sid, [(time, *(v - 1 for v in values.values())) for time, _ in minutes("09:00", 2)], None, headers)
    site.lake.device_set("weather", "a", at=at("00:00"), position="51,4", **SIGNED)
    site.run(at="1 01:00")
    commit = site.commit
    rows = [(time, *values.values()) for time, _ in minutes("09:00", 2)]
    site.deliver("a", [("09:00", *(v + 7 for v in values.values())), *rows], None, headers).deliver(
        "c", rows, None, headers
    )
    site.lake.review("weather", "b", start=at("00:00"), end=at("23:00"), reject=True, **SIGNED)
    site.run()
    site.lake.retract("weather", sid="c", **SIGNED)
    site.lake.reread("weather", sid="a", **SIGNED)
    site.run()
    compact(site, force=True)

    lake = site.lake
    wide = [lake.query("weather", table, sid="a") for table in ("raw", "refined", "versions")]
    for table in ("raw", "refined", "versions"):
        wide.append(pl.read_parquet(lake.export("weather", table, "parquet", sid="a")))
    for rows in wide:
        assert {name: rows[name][-1] for name in names} == values
    for table in ("hourly", "daily", "network_hourly", "network_daily"):
        assert dict(lake.query("weather", table, sid="a").select("channel", "mean").rows()) == values
    for table, statistic in (("raw", "value"), ("refined", "value"), ("hourly", "mean")):
        moved = lake.diff("weather", table, since=commit, sid="a").filter(statistic=statistic)
        assert dict(moved.select("channel", "after").rows()) == values
    for name, value in values.items():
        own = lake.query("weather", "refined", sid="a", channel=name)
        assert own.columns[4:] == [name, *(f"{name}_qc{end}" for end in ("_range", "_spike", "_review", ""))]
        assert own[name].to_list() == [value] * 2
        trace = lake.explain("weather", "a", name, at=at("09:00"), table="refined")
        assert [(each["raw"], each["value"], each["summary"]) for each in trace["readings"]] == [(value, value, 1)]
        assert json.dumps(value) in lake.plot("weather", "a", name, folder / "plot.html").read_text()
    assert lake.report("weather").exists() and problems(site, reproduce=True) == []

    site.configure(channels={name: each | {"pii": n % 2 == 0} for n, (name, each) in enumerate(channels.items())})
    for table in ("raw", "refined", "versions"):
        shown = site.query(table, sid="a")
        assert [shown[name][-1] for name in names] == [
            value if n % 2 else None for n, value in enumerate(values.values())
        ]
    assert dict(site.rows("hourly", "channel", "n", sid="a")) == dict.fromkeys(names, 2)


NAMES = st.sampled_from(words_of_the_source()) | st.from_regex(
    r"(temp|T|ä|1)(_|\.|-|qc|_unit|_qcode|x){0,3}", fullmatch=True
)


@settings(max_examples=2)
@given(st.lists(NAMES.filter(is_accepted), min_size=6, max_size=6, unique=True))
@example(["cutoff", "cutoff_ts", "temp", "temp_qcode", "temp_unit", "temp_"])
@example(["n", "value", "mean", "text", "error", "path"])
def test_a_channel_keeps_its_values_under_any_name(tmp_path_factory, names):
    require_survival(tmp_path_factory.mktemp("names"), names)
