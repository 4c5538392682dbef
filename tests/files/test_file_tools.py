"""`files ingest`, `split`, `filter` and `gold`, in a folder with no project."""

import io
import json
from contextlib import suppress
from datetime import UTC, date, datetime, time
from itertools import count
from pathlib import Path

import msgpack
import polars as pl
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal

from references import place  # noqa: F401
from sensorlake import SensorlakeError, UsageError, files
from sensorlake.files.inputs import parquet_table
from sensorlake.files.tools.gold import publish
from sensorlake.model.errors import StoreError
from sensorlake.store import open_store
from servers import FailingStore
from sites import cli

# ruff: noqa: F811
RECORDS = [{"id": 1, "rh": 50.5, "site": "a b"}, {"id": 2, "rh": None, "site": "ü"}]
DELIMITED = "id,rh,site\n1,50.5,a b\n2,,ü\n"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def put(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, dict):
        pl.DataFrame(content).write_parquet(name, compression="snappy")
    else:
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())


def tree(folder):
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob("*") if path.is_file())


def reported(*arguments):
    done = cli("files", *arguments)
    assert done.status == 0, done.err
    return json.loads(done.out)


def codec(path):
    return pq.read_metadata(path).row_group(0).column(0).compression


def workbook(*sheets):
    with xlsxwriter.Workbook(buffer := io.BytesIO()) as book:
        for sheet in sheets:
            pl.DataFrame(RECORDS).write_excel(book, sheet)
    return buffer.getvalue()


def normalized(name, content):
    put(f"in/{name}", content)
    files.ingest("in", "out", normalize=True, memory_budget="8MiB")
    return pl.read_parquet(Path("out", name).with_suffix(".parquet"))


def test_ingest_converts_every_row_format_and_copies_the_rest():
    json_lines = "\n".join(map(json.dumps, RECORDS))
    tables = {"csv": DELIMITED, "json": json.dumps(RECORDS), "jsonl": json_lines, "ndjson": json_lines}
    tables |= {"tsv": DELIMITED.replace(",", "\t"), "psv": DELIMITED.replace(",", "|"), "TXT": DELIMITED}
    tables |= {"msgpack": b"".join(map(msgpack.packb, RECORDS)), "xlsx": workbook("one")}
    for suffix, content in tables.items():
        put(f"in/{suffix}/a.b.{suffix}", content)
    put("in/.photo.jpg", bytes(range(256)))

    assert reported("ingest", "in", "copy") == {"files": 10, "rows": 0}
    assert [Path("copy", name).read_bytes() for name in tree("in")] == [Path("in", n).read_bytes() for n in tree("in")]
    assert reported("ingest", "in", "out", "--normalize") == {"files": 10, "rows": 18}
    assert tree("out") == sorted([".photo.jpg", *(f"{suffix}/a.b.parquet" for suffix in tables)])
    for suffix in tables:
        assert_frame_equal(pl.read_parquet(f"out/{suffix}/a.b.parquet"), pl.DataFrame(RECORDS))
        assert codec(f"out/{suffix}/a.b.parquet") == "ZSTD"


@pytest.mark.parametrize(
    ("name", "content", "columns"),
    [
        ("codes.csv", "zip,big\n007,12345678901234567890\n", {"zip": ["007"], "big": ["12345678901234567890"]}),
        ("missing.csv", "x,land\nNA,NA\n 1.5,NL\n", {"x": [None, 1.5], "land": ["NA", "NL"]}),
        (
            "quoted.csv",
            '\n"a,b",a,a,\r\n"1\n2",TRUE,2,3\r\n',
            {"a,b": ["1\n2"], "a": [True], "a_3": [2], "column_4": [3]},
        ),
        ("windows.csv", "°C;b\n1;é".encode("cp1252"), {"°C": [1], "b": ["é"]}),
        ("wide.tsv", "a\tb\n1\té\n".encode("utf-16"), {"a": [1], "b": ["é"]}),
        ("marked.csv", "a,^b$\n1,2\n".encode("utf-8-sig"), {"a": [1], "^b$": [2]}),
        ("bare.tsv", 'a\tb\n"Hi" you\t5"\n', {"a": ['"Hi" you'], "b": ['5"']}),
        ("comma.csv", "a;b;c\n1,5;1.200;x,y\n \n", {"a": [1.5], "b": ["1.200"], "c": ["x,y"]}),
        ("late.csv", "a;b\n" + "1;1,200\n" * 100 + "0,5;7\n", {"a": [1] * 100 + [0.5], "b": [1.2] * 100 + [7]}),
        ("grouped.csv", "a;b\n1.200;950\n", {"a": ["1.200"], "b": [950]}),
        ("unit.csv", "a;b, kg\n1;2,5\n", {"a": [1], "b, kg": [2.5]}),
        ("two.csv", "a\nü\n".encode() + "è\n".encode("cp1252"), {"a": ["ü", "è"]}),
        ("titled.csv", "sep=;\n\nReport;;\n# made; today\na;b;c\n1;2;x\n", {"a": [1], "b": [2], "c": ["x"]}),
        ("untitled.csv", "a,\nx,y\nu,v\n", {"a": ["x", "u"], "column_2": ["y", "v"]}),
        ("bare.csv", "2026-03-01,7\n2026-03-02,8", {"column_1": ["2026-03-01", "2026-03-02"], "column_2": [7, 8]}),
        ("bare.txt", "1.5\n-Infinity\n", {"column_1": [1.5, -float("inf")]}),
        ("years.csv", "land,2025\nNA,7\n", {"land": ["NA"], "2025": [7]}),
        ("wide.json", '[{"": 1}]'.encode("utf-16"), {"": [1]}),
        ("twice.msgpack", msgpack.packb([{"a": 1}]) * 2, {"a": [1, 1]}),
        ("header.csv", "a,b", {"a": [], "b": []}),
        ("empty.csv", "", {}),
        ("spaced.txt", "a  b\n1 2\n", {"a": [1], "b": [2]}),
        ("notes.txt", "Read me, please.\n\nIt is short.\n", {"text": ["Read me, please.", "", "It is short."]}),
        ("mixed.jsonl", '{"a":1,"b":1}\n\n{"a":"x","b":true}', {"a": ["1", "x"], "b": ["1", "true"]}),
        (
            "nested.json",
            '{"data":[{"a":{"b":[1]}},{"a":{"c":2}}]}',
            {"a": [{"b": [1], "c": None}, {"b": None, "c": 2}]},
        ),
        ("array.msgpack", msgpack.packb([{"a": b"\xff"}, {"b": 2**63}]), {"a": [b"\xff", None], "b": [None, 2**63]}),
    ],
)
def test_no_cell_is_changed_by_a_guess(name, content, columns):
    assert normalized(name, content).to_dict(as_series=False) == columns


def test_a_workbook_keeps_its_types_and_digits_below_a_title():
    rows = [["Report"], [], ["mixed", "truth", "big", "dead", "day", "clock"]]
    rows += [[0.1234567890123, True, 1e20, None, date(2026, 3, 1), time(10, 5)], [], ["x", 5, 1]]
    with xlsxwriter.Workbook(buffer := io.BytesIO(), {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(rows):
            sheet.write_row(number, 1, row)
    put("in/~$a.xlsx", "the lock of an open workbook")

    assert normalized("a.xlsx", buffer.getvalue()).to_dict(as_series=False) == {
        "mixed": ["0.1234567890123", "x"],
        "truth": ["true", "5"],
        "big": [1e20, 1],
        "dead": [None, None],
        "day": [date(2026, 3, 1), None],
        "clock": [time(10, 5), None],
    }
    assert tree("out") == ["a.parquet", "~$a.xlsx"]


def test_nothing_is_written_if_a_link_is_broken_or_a_name_is_taken():
    put("in/a", "1")
    put("in/b/c", "2")
    put("out/b", "in the way")

    assert "out/b is a file" in cli("files", "ingest", "in", "out").err
    Path("in/d").symlink_to("gone")
    assert "in/d is a link" in cli("files", "ingest", "in", "out").err
    assert tree("out") == ["b"]


def test_batches_are_sized_by_what_repeated_text_takes_once_decoded():
    put("a.parquet", {"note": ["x" * 2000] * 2000})

    assert max(rows.estimated_size() for rows in parquet_table(Path("a.parquet"), 16 * 2**20).batches()) <= 2**20


def test_types_come_from_the_whole_file():
    n = 120_000
    assert normalized("a.csv", "a,b\n" + "12345,12345\n" * n + "0.5,x\n")[[0, n]].rows() == [
        (12345, "12345"),
        (0.5, "x"),
    ]
    rows = normalized("b.json", json.dumps([{"a": 12345}] * n + [{"a": 0.5, "b": "x"}]))
    assert rows[[0, n]].rows() == [(12345, None), (0.5, "x")]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("short.csv", "a,b\n1,2\n3\n", "row 3, `3`"),
        ("long.csv", "Title\na,b\n1,2\n1,2,3\n", "row 4, `1,2,3`"),
        ("open.csv", 'a,b\n1,"x\n2,y\n', "quote"),
        ("cut.json", '[{"a": 1},\n{"a"', "line 2"),
        ("cut.jsonl", '{"a": 1}\n{"a"', "line 2"),
        ("cut.msgpack", msgpack.packb(RECORDS)[:-3], "cut short"),
        ("text.msgpack", "a,b", "no MessagePack"),
        ("text.xlsx", "a,b", "no workbook"),
    ],
)
def test_a_broken_file_is_named_and_nothing_is_written(name, content, message):
    put("in/good.csv", DELIMITED)
    put(f"in/{name}", content)

    failed = cli("files", "ingest", "in", "deep/out", "--normalize")

    assert (failed.status, name in failed.err, message in failed.err) == (1, True, True), failed.err
    assert not Path("deep").exists()


@pytest.mark.parametrize("other", ["a.json", "a.parquet", "a.parquet/x.bin", "b.two.csv"])
def test_two_inputs_that_would_share_an_output_are_an_error(other):
    put("in/a.csv", DELIMITED)
    put("in/b.xlsx", workbook("one", "two"))
    assert reported("ingest", "in", "fine", "--normalize")["rows"] == 6
    assert tree("fine") == ["a.parquet", "b.one.parquet", "b.two.parquet"]
    put(f"in/{other}", "[]\n")

    failed = cli("files", "ingest", "in", "out", "--normalize")

    assert (failed.status, other in failed.err, Path("out").exists()) == (2, True, False)


@pytest.mark.parametrize("format", ["parquet", "csv", "tsv", "psv", "json", "jsonl", "msgpack", "xlsx"])
def test_the_parts_of_a_split_hold_every_row_in_order(format):
    put("big.parquet", rows := {"n": range(25), "text": ["=a,\tb|"] * 25})

    assert reported("split", "big.parquet", "parts", "--max-rows", 10, "--format", format)["parts"] == 3

    assert tree("parts") == [f"big_part_00{n}.{format}" for n in (1, 2, 3)]
    files.ingest("parts", "back", normalize=True)
    parts = [pl.read_parquet(Path("back", name)) for name in tree("back")]
    assert [part.height for part in parts] == [10, 10, 5]
    assert_frame_equal(pl.concat(parts), pl.DataFrame(rows))


def test_a_split_of_text_keeps_its_spelling_and_leaves_no_part_of_an_earlier_one():
    put("a.csv", "x,y\n1.50,NA\n+2,007\n3,\n4,z\n")
    files.split("a.csv", "parts", max_rows=1)

    assert reported("split", "a.csv", "parts", "--max-rows", 2)["parts"] == 2
    assert [Path("parts", name).read_text() for name in tree("parts")] == ["x,y\n1.50,NA\n+2,007\n", "x,y\n3,\n4,z\n"]
    assert cli("files", "split", "a.csv", "parts", "--max-rows", 0).status == 2


@pytest.mark.parametrize(
    ("name", "header", "rows"),
    [
        ("a.csv", "x;y\n", ["1,5;2\n", '3;"a;b"\n']),
        ("a.csv", "", ["1,2.5\n", "3,4.5\n"]),
        ("a.csv", "x\n", ["1\n", '""\n']),
        ("a.txt", "", ['Say "hi", please.\n', "Bye\n"]),
        ("a.jsonl", "", ['{"a":1}\n', '{"a":"ü","b":{"c":null}}\n']),
    ],
)
def test_parts_in_the_format_of_their_file_are_spelled_as_it_is(name, header, rows):
    put(name, header + "".join(rows))

    paths = files.split(name, "parts", max_rows=1)["paths"]

    assert [Path(path).read_text("utf-8") for path in paths] == [header + row for row in rows]


def test_a_workbook_is_given_nothing_that_it_would_change():
    put("a.parquet", {"id": [2**60 + 1]})
    put("b.parquet", {"text": ["x" * 2**15]})

    assert pl.read_excel(files.split("a.parquet", "parts", max_rows=1, format="xlsx")["paths"][0]).item() == str(
        2**60 + 1
    )
    assert "longer than" in cli("files", "split", "b.parquet", "parts", "--max-rows", 1, "--format", "xlsx").err


def test_a_split_to_text_spells_times_and_nested_values():
    put("a.parquet", {"ts": [datetime(2026, 3, 1, tzinfo=UTC)], "tags": [[1, 2]]})

    (path,) = files.split("a.parquet", "parts", max_rows=5, format="csv")["paths"]

    assert Path(path).read_text() == 'ts,tags\n2026-03-01T00:00:00Z,"[1, 2]"\n'


def test_each_rule_sets_its_bit_and_null_fails():
    put("in/x/a.parquet", {"rh": [100.0, 101, None, float("nan"), -1, 101], "t": [1, 1, 1, 1, 1, None]})

    counts = reported("filter", "in", "clean", "trash", "--rule", "rh <= 100", "--rule", "rh>=0", "--rule", "t > 0.5")

    assert counts == {"files": 1, "rows": 6, "clean_rows": 1, "trash_rows": 5}
    assert pl.read_parquet("clean/x/a.parquet").to_dicts() == [{"rh": 100, "t": 1}]
    assert pl.read_parquet("trash/x/a.parquet")["audit_error_code"].to_list() == [0b001, 0b011, 0b011, 0b010, 0b101]
    assert codec("clean/x/a.parquet") == codec("trash/x/a.parquet") == "ZSTD"


@pytest.mark.parametrize("n_rules", [64, 65, 200])
def test_any_number_of_rules_works(n_rules):
    put("in/a.parquet", {"x": [-1, 0, n_rules - 1, None]})

    files.filter("in", "clean", "trash", rules=[f"x != {bit}" for bit in range(n_rules)])

    codes = pl.read_parquet("trash/a.parquet")["audit_error_code"]
    assert [int(code) for code in codes] == [1, 2 ** (n_rules - 1), 2**n_rules - 1]


def test_rules_compare_text_times_booleans_and_columns():
    columns = {"air temp": [1, 5], "dew": [0.5, 6], "site": ["a", "b c"], "ok": [True, False], "note": ["x", None]}
    times = [datetime(2026, 3, 1, hour, tzinfo=UTC) for hour in (9, 10)]
    put("in/a.parquet", columns | {"ts": times, "day": [times[0].date(), None], "id": [2**60, 2**60 + 1]})
    rules = ["air temp < 2", "dew <= `air temp`", "site == a", "site != 'b c'", "ok = true", "note is not null"]
    rules += ["ts < 2026-03-01T11:00+01:00", "day >= 2026-03-01", f"id <= {2**60}"]

    assert files.filter("in", "clean", "trash", rules=rules)["clean_rows"] == 1
    assert pl.read_parquet("trash/a.parquet")["audit_error_code"].to_list() == [2 ** len(rules) - 1]


def test_ingested_text_is_filtered_by_its_times_and_a_column_without_values_fails():
    times = ["2026-03-01 10:00:00.5", "2026-03-01T05:30-05:00", "2026-03-02", "2026-03-01T10:00:00Z", "1 March"]
    put("in/a.csv", "ts,rh\n" + "".join(f"{each},50\n" for each in times))
    put("in/b.csv", "ts,rh\n2026-03-02,\n2026-03-03,NaN\n")
    put("in/c.jsonl", '{"ts": "2026-03-02", "rh": null}')
    files.ingest("in", "out", normalize=True)

    assert files.filter("out", "clean", "trash", rules=["ts > 2026-03-01T10:00", "rh <= 100"])["clean_rows"] == 3

    codes = [pl.read_parquet(Path("trash", name))["audit_error_code"].to_list() for name in tree("trash")]
    assert codes == [[1, 1], [2, 2], [2]]


@pytest.mark.parametrize(
    "rule",
    [
        "hr <= 1",
        "only_a > 0",
        "rh <<= 1",
        "rh ~ 1",
        "rh",
        "",
        "rh <= high",
        "rh < 1 or rh > 2",
        "site > 5",
        "rh < site",
    ],
)
def test_a_bad_rule_is_an_error_before_anything_is_written(rule):
    put("in/a.parquet", {"rh": [1], "site": ["x"], "only_a": [1]})
    put("in/b.parquet", {"rh": [1], "site": ["x"]})

    failed = cli("files", "filter", "in", "clean", "trash", "--rule", "rh > 0", "--rule", rule)

    assert (failed.status, f"`{rule}`" in failed.err, tree(".")) == (2, True, ["in/a.parquet", "in/b.parquet"])


def test_partitions_narrow_the_input_and_rules_can_name_them():
    for folder in ("year=2025/site=a", "year=2026/site=a", "year=2026/site=ab", "year=2026/site=b"):
        put(f"in/{folder}/[0].parquet", {"x": [1]})

    chosen = ("--partition", "site=a", "--partition", "site=b")
    counts = reported("filter", "in", "clean", "trash", "--rule", "year > 2025", *chosen)

    assert counts == {"files": 3, "rows": 3, "clean_rows": 2, "trash_rows": 1}
    assert pq.ParquetFile("clean/year=2026/site=b/[0].parquet").read().to_pydict() == {"x": [1]}
    assert files.filter("in", "c", "t", rules="x > 0", partition={"year": 2026, "site": "a"})["files"] == 1
    assert files.filter("in", "c", "t", rules="x > 0", partition={"year": "02026", "site": ["a", "b"]})["files"] == 2
    with pytest.raises(UsageError, match="Did you mean `year`"):
        files.filter("in", "c", "t", rules="x > 0", partition="yaer=2026")


@pytest.mark.parametrize("row_group_size", [1000, 200_000])
def test_a_file_beyond_the_budget_is_streamed_to_the_same_result(row_group_size):
    rows = pl.select(n=pl.int_range(200_000)).with_columns(x=pl.col("n") % 7)
    rows.write_parquet("a.parquet", row_group_size=row_group_size)

    files.filter("a.parquet", "clean", "trash", rules=["x < 6"], memory_budget="16MiB")

    assert pl.read_parquet("clean/a.parquet")["n"].to_list() == [n for n in range(200_000) if n % 7 < 6]
    assert pl.read_parquet("trash/a.parquet").rows() == [(n, 6, 1) for n in range(6, 200_000, 7)]


def test_filtering_keeps_every_type_and_value_over_many_batches():
    n = pl.int_range(60_000)
    site = pl.when(n % 11 > 0).then(pl.format("site {}", n // 9000))
    rows = pl.select(
        site=site,
        n=n,
        own=n.cast(pl.String),
        never=pl.lit(None, pl.String),
        kind=pl.format("k{}", n % 2).cast(pl.Enum(["k1", "k0"])),
        at=n.cast(pl.Datetime("ns")).dt.replace_time_zone("Asia/Tokyo"),
        price=n.cast(pl.Decimal(12, 2)),
        nested=pl.struct(site=site, many=pl.concat_list(n, n)),
        small=(n % 100).cast(pl.Int8),
        **{"nested.site": site},
    )
    rows.write_parquet("a.parquet", row_group_size=7000)

    files.filter("a.parquet", "clean", "trash", rules=["site is not null"], memory_budget="16MiB")

    assert_frame_equal(pl.read_parquet("clean/a.parquet"), rows.drop_nulls("site"), check_exact=True)
    trash = rows.filter(pl.col("site").is_null()).with_columns(audit_error_code=pl.lit(1, pl.UInt64))
    assert_frame_equal(pl.read_parquet("trash/a.parquet"), trash, check_exact=True)


def test_no_tool_writes_over_or_into_its_input():
    put("in/a.parquet", {"x": [1]})
    put("in/b.parquet", "broken")
    rule = ("--rule", "x > 0")

    for command in (
        ("ingest", "in", "in/out"),
        ("filter", "in", "in", "trash", *rule),
        ("filter", "in/a.parquet", "in", "trash", *rule),
        ("filter", "in", "out", "out", *rule),
        ("gold", "in", "in/gold", "--version", "v1"),
        ("gold", "in", "gold", "--version", "../v1"),
    ):
        assert cli("files", *command).status == 2
    for command in (("filter", "in", "clean", "trash", *rule), ("gold", "in", "gold", "--version", "v1")):
        assert "b.parquet can't be read" in cli("files", *command).err
    assert tree(".") == ["in/a.parquet", "in/b.parquet"]


def test_a_gold_version_mirrors_its_input_and_never_changes():
    put("clean/year=2026/a.parquet", {"x": [1, 2]})
    put("clean/b.parquet", {"x": [3]})

    first = reported("gold", "clean", "gold", "--version", "v1")

    metadata = json.loads(Path(first["manifest"]).read_text())
    assert [metadata[key] for key in ("table_name", "version", "files", "rows")] == ["gold", "v1", 2, 3]
    assert (first["files"], first["rows"]) == (2, 3)
    assert tree(first["uri"]) == ["_gold_metadata.json", "b.parquet", "year=2026/a.parquet"]
    assert codec(f"{first['uri']}/b.parquet") == "ZSTD"
    put("clean/b.parquet", {"x": [4]})
    assert "Choose a new --version" in cli("files", "gold", "clean", "gold", "--version", "v1").err
    assert pl.read_parquet(files.gold("clean", "gold", version="v2")["uri"] + "/b.parquet").item() == 4

    put("clean/b.parquet", {"x": [3]})
    assert reported("gold", "clean", "gold", "--version", "v1") == first
    assert json.loads(Path("gold/_gold_metadata.json").read_text())["version"] == "v2"
    put(f"{first['uri']}/b.parquet", {"x": [5]})
    with pytest.raises(SensorlakeError, match=r"b\.parquet is damaged"):
        files.gold("clean", "gold", version="v1")


def test_after_a_crash_at_any_step_a_rerun_leaves_one_copy_of_a_gold_version(place):
    put("clean/a.parquet", {"x": [1, 2]})
    store = open_store(place, Path())
    for step in count():
        crashing = FailingStore(store, step, "crash")
        with suppress(StoreError):
            publish(Path("clean"), crashing, "gold", f"v{step}", 2**30)

        assert files.gold("clean", place, version=f"v{step}")["rows"] == 2
        assert sum(entry.key.endswith(".parquet") for entry in store.entries(f"v{step}")) == 1
        if not crashing.has_failed:
            break
    assert step > 6


def test_of_two_publishers_of_one_gold_version_the_first_to_switch_stands(place):
    put("ours/a.parquet", {"x": [1]})
    put("theirs/a.parquet", {"x": [2, 3]})

    class Overtaken(FailingStore):
        def create(self, key, data):
            if "_pointer" in key:
                files.gold("theirs", place, version="v1")
            super().create(key, data)

    with pytest.raises(UsageError, match="made from other files"):
        publish(Path("ours"), Overtaken(open_store(place, Path())), "gold", "v1", 2**30)
    assert files.gold("theirs", place, version="v1")["rows"] == 2


def test_a_gold_publisher_whose_files_a_rival_has_cleared_away_verifies_the_rivals():
    put("clean/a.parquet", {"x": [1]})
    theirs = []

    class Overtaken(FailingStore):
        def read(self, key, *span):
            if key.endswith("a.parquet") and not theirs:
                theirs.append(files.gold("clean", "gold", version="v1"))
            return super().read(key, *span)

    assert [publish(Path("clean"), Overtaken(open_store("gold", Path())), "gold", "v1", 2**30)] == theirs
