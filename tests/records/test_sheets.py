"""A table that people typed or saved reads like a clean one, and what could be read in two ways is refused."""

import io

import pytest
import xlsxwriter

from sensorlake.model.errors import UsageError
from sensorlake.records.sheets import events_in, reviews_in
from sites import SHARED, SIGNED, SIGNED_FLAGS, at, minutes, needs_samples

HEADER = "sid,at,action,serial,lat,lon,height\n"
ROWS = "é,2026-03-01T09:00Z,set,0042,51.221,4.402,-1.5\nb,2026-03-14T00:00Z,retire,,,,\n"
CLEAN = HEADER + ROWS


@pytest.fixture
def table(tmp_path):
    def write(content):
        (tmp_path / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / "t.csv"

    return write


def workbook():
    with xlsxwriter.Workbook(data := io.BytesIO()) as book:
        book.add_worksheet().write_row(0, 0, ["Notes", "none"])
        sheet = book.add_worksheet()
        for n, line in enumerate(["Masts", *CLEAN.splitlines()]):
            sheet.write_row(n, 0, line.split(","))
    return data.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        "Station,all\nExported on,2026-04-01\n\n" + CLEAN + ",,,\nExported by ann\n",
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", " , ").replace("\n", ",\r\n").replace("set", "SET").replace("é", "e\u0301"),
        CLEAN.replace(",", "\t").replace("-1.5", "−1.5").encode("utf-16"),
        CLEAN.encode("cp1252"),
        "Station,Date (UTC),Action,Serial number,Latitude,Longitude,Height [m]\n"
        "é,01/03/2026 09:00,set,0042,51.221,4.402,(1.5)\nb,14/03/2026,retire\n",
        HEADER + ",,,,deg,deg,m\n" + ROWS + "Total,,,,51.221,4.402,-1.5\n",
        "sid,date,time,action,serial,lat,lon,height\né,1 Mar 2026,10:00+01:00,set,0042,51.221,4.402,-1.5\n"
        "b,14 Mar 2026,00:00Z,retire,,n/a,n/a,\n",
        workbook(),
    ],
    ids=range(9),
)
def test_a_table_reads_the_same_however_it_was_saved(table, content):
    events = events_in(table(content), "ann", "why").values()
    assert [(e.sid, e.at, e.action, e.serial, e.position, e.height, e.attributes) for e in events] == [
        ("é", at("09:00"), "set", "0042", (51.221, 4.402), -1.5, {}),
        ("b", at("13 00:00"), "retire", None, None, None, {}),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("sid,at,height\na,03/04/2026 09:00,1\n", 'line 2: "03/04/2026 09:00" could be 3 April or March 4.*like 2026'),
        ("sid,at,height\na,2026-10-25 02:30,1\n", "line 2: the clocks of Europe/Brussels skip or repeat"),
        ('sid,at,height\na,2026-03-01,"1,250"\n', 'line 2: "1,250" .* decimal mark or a thousands.*decimal point'),
        ("sid;at;lat;lon;calibration\na;2026-03-01;51,2;4,4;temp=0,5,1\n", "line 2: the commas .* decimal marks"),
        ("sid,at,height (cm)\na,2026-03-01,150\n", "is in cm"),
        ("sid,at,calibraton\na,2026-03-01,temp=1\n", "Did you mean `calibration`"),
        ("sid,at,reason,\na,2026-03-01,one, two\n", "line 2: more cells than columns"),
        ('sid,at,reason\na,2026-03-01,"open\nb,2026-03-02,x\n', "line 2: a quote is opened and never closed"),
        ('sid,calibration\na,"temp=1,2"\n', "line 2, column `at`: this can't be empty"),
        ("sid,serial\na,1\na,2\n", "line 2, column `at`: this can't be empty"),
        ("a,51.2,4.4\n", "no row names its columns"),
    ],
)
def test_what_could_be_misread_is_refused_with_its_place(table, content, message):
    with pytest.raises(UsageError, match=message):
        events_in(table(content), "ann", "why", timezone="Europe/Brussels", listed_from=at("00:00"))


def test_a_review_keeps_its_reason_whole_and_never_loses_the_column_of_its_channel(table):
    text = 'sid,{},from,to,verdict,reason,ticket\na,temp,2026-03-01 10:00,2026-03-01 11:00,Reject.,"iced\n\nagain",7\n'
    notes = []
    (review,) = reviews_in(table(text.format("channel")), "ann", None, timezone="+01:00", tell=notes.append).values()

    assert (review.start, review.verdict, review.reason) == (at("09:00"), 4, "iced\n\nagain")
    assert notes == ["Passed over these columns: ticket."]
    with pytest.raises(UsageError, match="unknown column `variable`, and no row names a channel"):
        reviews_in(table(text.format("variable")), "ann", None, timezone="UTC")


def test_a_list_of_stations_imports_in_one_command_and_only_once(site, table):
    stations = table("Mast,lat,lon,name,town\na,51.2,4.4,Pier,Gent\nb,50.9,3.8,Zoo,\n")
    done = site.cli("device", "import", "weather", stations)

    assert all(words in done.err for words in ("`Mast`, names the devices", "attributes: town", "dataset's start"))
    assert site.rows("device_states", "sid", "valid_from", "lat", "name", "attributes") == [
        ("a", at("00:00"), 51.2, "Pier", "town=Gent"),
        ("b", at("00:00"), 50.9, "Zoo", None),
    ]
    assert site.lake.device_import("weather", stations).n_entries == 0
    site.configure(positions={"pii": True})
    assert site.rows("device_states", "name", "attributes") == [(None, None)] * 2


def test_names_and_attributes_are_inherited_and_change_nothing_that_is_computed(site):
    site.lake.device_set("weather", "a", at=at("09:00"), serial="1", **SIGNED)
    site.deliver("a", minutes("09:00", 3)).deliver("b", minutes("10:00", 3)).run(at="12:00")
    gaps, (state_id,) = site.rows("gaps", "sid", "start"), site.rows("device_states", "state_id")

    labels = ("--name", "Pier", "--attribute", "url=x?a=1;b", "--attribute", "owner=city")
    for sid in "abc":
        site.cli("device", "set", "weather", sid, "--at", "2026-03-01T09:01Z", *labels, *SIGNED_FLAGS)
    site.lake.device_set("weather", "a", at=at("09:02"), attributes={"url": ""}, **SIGNED)

    assert site.rows("device_states", "state_id", "name", "attributes", sid="a") == [
        (state_id, None, None),
        (state_id, "Pier", "owner=city; url=x?a=1;b"),
        (state_id, "Pier", "owner=city"),
    ]
    assert site.query("stale").is_empty()
    assert site.rows("gaps", "sid", "start") == gaps
    assert "`c`, which has never reported" in " ".join(site.cli("status").out.split())


@needs_samples
def test_a_real_networks_list_imports(site):
    site.lake.device_import("weather", SHARED / "corpus/network-vlinder/demo_metadatafile.csv")
    states = site.rows("device_states", "sid", "lat", "attributes")
    assert (len(states), states[0][:2]) == (28, ("vlinder01", 50.980438))
    assert "stad=Melle" in states[0][2]
