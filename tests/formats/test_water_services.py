"""WaterML 1 and 2, and the JSON and GeoJSON of the USGS."""

import json

import pytest

from loggers import described, geojson, observation, series1, shown, units, waterml1, waterml2
from sensorlake.model.errors import UnreadableError
from specimens import usgs

NOON = "dateTime='2026-03-01T12:00:00Z'"
DAY = "dateTime='2026-03-01T00:00:00.000'"


def zone(offset, has_summer="false"):
    usual = f"<defaultTimeZone zoneOffset='{offset}'/>"
    return f"<timeZoneInfo siteUsesDaylightSavingsTime='{has_summer}'>{usual}</timeZoneInfo>"


def point(hour, value, about=""):
    about = about and f"<metadata><TVPMeasurementMetadata>{about}</TVPMeasurementMetadata></metadata>"
    return f"<time>2026-03-01T{hour}:00:00+01:00</time><value>{value}</value>{about}"


def test_waterml1_has_a_column_per_variable_statistic_and_method():
    data = waterml1(
        series1([(f"{NOON} qualifiers='P e'", 1)], code="00060", unit="ft3/s"),
        series1([(NOON, 2)], [(NOON, "-1234")], code="00010"),
        series1([(NOON, 4)], code="00060", statistic="00003"),
    )
    names = ("site_no", "00060", "00060_cd", "00010_1", "00010_2", "00060_00003")
    assert shown(data, *names) == [("01 12:00:00", "pier", 1, "P e", 2, None, 4)]
    assert units(data)["00060"] == "ft3/s"


def test_days_begin_in_the_zone_of_their_own_site():
    east, west = (
        series1([(DAY, 1)], site=n, zone=zone(offset, "true")) for n, offset in enumerate(["-05:00", "-08:00"])
    )
    document = json.loads(
        usgs(*((site, "00060", "Flow", "ft3/s", "00003", [("2026-03-01T00:00:00.000", "1")]) for site in "01"))
    )
    for series, offset in zip(document["value"]["timeSeries"], ["-05:00", "-08:00"], strict=True):
        series["sourceInfo"]["timeZoneInfo"]["defaultTimeZone"]["zoneOffset"] = offset

    for data in (waterml1(east, west), json.dumps(document)):
        assert shown(data, "site_no") == [("01 05:00:00", "0"), ("01 08:00:00", "1")]


def test_a_time_without_an_offset_is_not_guessed_where_the_clocks_change():
    noon = "dateTime='2026-07-01T12:00:00'"
    assert described(waterml1(series1([(noon, 1)], zone=zone("-05:00", "true"))))[0].timezone is None
    assert shown(waterml1(series1([(noon, 1)], zone=zone("-05:00")))) == [("01 17:00:00",)]
    hydroserver = [(f"{noon} timeOffset='-07:00'", 1), (f"{noon} dateTimeUTC='2026-07-01T20:00:00'", 2)]
    assert shown(waterml1(series1(hydroserver)), "temp") == [("01 19:00:00", 1), ("01 20:00:00", 2)]


def test_a_censored_value_is_not_taken_for_a_measure():
    below = "<censoredReason xlink:href='http://www.opengis.net/def/nil/OGC/0/BelowDetectionRange'/>"
    for data in (waterml1(series1([(f"{NOON} censorCode='lt'", 0.5)])), waterml2(observation([point(12, 0.5, below)]))):
        assert described(data)[0].columns[1].words == ("<0.5",)


def test_waterml2_has_a_column_per_property_and_a_point_may_have_its_own_unit():
    data = waterml2(
        observation([point(12, 1.5), point(13, ""), point(14, 250, "<uom code='cm'/>")], "A", "level", "m"),
        observation([point(12, 7, "<qualifier xlink:title='estimated'/>")], "A", "flow", "m3/s"),
        observation([point(15, 3)], "A", "level", "m", id="more"),
        observation([point(12, 4)], "B", "level", "m"),
    )
    assert sorted(shown(data, "site_no", "level", "flow", "flow_cd"), key=lambda row: row[1::-1]) == [
        ("01 11:00:00", "A", 1.5, 7, "estimated"),
        ("01 12:00:00", "A", None, None, None),
        ("01 13:00:00", "A", 2.5, None, None),
        ("01 14:00:00", "A", 3, None, None),
        ("01 11:00:00", "B", 4, None, None),
    ]


def test_two_waterml2_series_at_the_same_times_stay_apart():
    data = waterml2(observation([point(12, 1)]), observation([point(12, 2)], id="deep"))
    assert shown(data, "temp_continuous", "temp_deep") == [("01 11:00:00", 1, 2)]


def test_an_evenly_spaced_series_of_totals_has_its_times_and_its_stamp():
    about = "<baseTime>2026-03-01T12:00:00+02:00</baseTime><spacing>PT15M</spacing>"
    data = waterml2(observation(["<value>1</value>", "<value>2</value>"], about=about, kind="TotalPrec"))

    assert shown(data, "temp") == [("01 10:00:00", 1), ("01 10:15:00", 2)]
    assert (described(data)[0].stamp, described(data)[0].columns[1].processing) == ("end", "Tot")
    with pytest.raises(UnreadableError, match="no fixed step"):
        described(data.replace("PT15M", "P1M"))


def test_geojson_has_the_sids_and_headers_of_the_older_services():
    usual = {"monitoring_location_id": "USGS-01646500", "parameter_code": "00060", "time": "2026-03-01T12:00:00+00:00"}
    data = geojson(
        usual | {"value": "10.5", "unit_of_measure": "ft^3/s", "qualifier": ["ICE"]},
        usual | {"value": "9", "statistic_id": "00003"},
        *(
            usual | {"value": value, "parameter_code": "00010", "time_series_id": id}
            for id, value in (("a", 1), ("b", None))
        ),
        links=[{"rel": "next"}],
    )
    names = ("site_no", "00060", "00060_cd", "00060_00003", "00010_a", "00010_b")
    assert shown(data, *names) == [("01 12:00:00", "01646500", 10.5, "Provisional ICE", 9, 1, None)]
    assert units(data)["00060"] == "ft^3/s"
    assert "one page" in described(data)[0].warnings[0]
    assert shown(data, "properties.value", records="features")[0] == ("01 12:00:00", 10.5)
    assert shown(data, "properties.value", time="properties.time")[0] == ("01 12:00:00", 10.5)


@pytest.mark.parametrize("data", [geojson(), waterml1(), waterml2(), waterml2(observation([]))])
def test_an_answer_without_readings_is_no_error(data):
    assert described(data) == []


@pytest.mark.parametrize("document", [waterml1("&c;"), waterml2("&c;").partition("\n")[2]])
def test_entities_are_never_expanded(document):
    entities = f"<!ENTITY a '{'x' * 999}'><!ENTITY b '{'&a;' * 999}'><!ENTITY c '{'&b;' * 999}'>"
    with pytest.raises(UnreadableError, match="defines entities"):
        described(f"<!DOCTYPE x [{entities}]>{document}")
    with pytest.raises(UnreadableError, match="namespace"):
        described(document.replace("&c;", f"<a xmlns='{'x' * 9999}'/>"))
