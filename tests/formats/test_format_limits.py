"""Damaged and oversized files give a clear refusal, and nothing else."""

import gzip
import io
import tracemalloc
import zipfile
from contextlib import suppress
from functools import cache

import msgpack
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from sensorlake.formats.archives import unpack
from sensorlake.model.errors import UnreadableError
from sensorlake.readers import Piece, structured
from sensorlake.settings import Source
from specimens import RECORDS, SPECIMENS, dumped, json_lines, workbook, zipped

MIB = 2**20
OWN_PARSERS = [name for name in SPECIMENS if name not in {"xlsx", "parquet", "netcdf 4"}]
SPLINTERS = [b"", b"{", b"]", b'"', b",", b" ", b"=", b"\\", b"\n", b"\0", b"\xff", b"null", b"\\ud800", b"1e999"]
KEYS = st.sampled_from(["time", "t", "v", "n", "bn", "bt", "a", "a.b", "b", "*", "_line", "", "table", "rows", "value"])
DOCUMENTS = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**40), 2**40) | st.floats() | KEYS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=12,
)


def decode(data):
    return unpack(data, MIB) or structured.decode(Piece("file", data), Source(path="file"))


@cache
def specimen(format):
    return SPECIMENS[format]()


@pytest.mark.parametrize("pack", [gzip.compress, zstandard.compress, lambda data: zipped(big=data)])
def test_an_archive_that_unpacks_past_the_limit_is_refused_in_bounded_memory(pack):
    bomb = pack(bytes(100 * MIB))
    tracemalloc.start()
    try:
        with pytest.raises(UnreadableError, match="more than the limit of 1 MiB"):
            unpack(bomb, MIB)
        assert tracemalloc.get_traced_memory()[1] < 80 * MIB
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("depth", [70, 100_000])
def test_deep_nesting_refuses_a_document_and_rejects_a_line(depth):
    deep = b'{"a":' * depth + b"1" + b"}" * depth
    for document in (b"[" + deep + b"]", b"\x81\xa1a" * depth + b"\x01"):
        with pytest.raises(UnreadableError, match="nested more than 64 deep"):
            decode(document)

    (table,) = decode(json_lines(RECORDS) + deep + b"\n")
    assert table.cells["_fault"].to_list() == [None, None, None, "values are nested more than 64 deep"]


def test_too_many_keys_are_refused():
    with pytest.raises(UnreadableError, match="10,000 columns"):
        decode(dumped({f"key{n}": n for n in range(10_001)}))


def test_a_length_that_msgpack_only_claims_is_not_believed():
    with pytest.raises(UnreadableError, match="damaged"):
        decode(b"\x81\xa1a\xdd\xff\xff\xff\xff")


def test_a_cell_in_the_far_corner_of_a_sheet_is_refused_before_the_sheet_is_laid_out():
    with pytest.raises(UnreadableError, match="1,000,001 rows by 1,000 columns"):
        decode(workbook(Data={0: ["time"], 1_000_000: [None] * 999 + [1]}))


def test_a_zip_method_that_cannot_be_bounded_is_refused():
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("a.csv", "time,temp\n")

    with pytest.raises(UnreadableError, match="deflate"):
        decode(buffer.getvalue())


@given(st.sampled_from(OWN_PARSERS), st.data())
def test_a_damaged_file_is_decoded_or_refused(format, draws):
    data = bytearray(specimen(format))
    for _ in range(draws.draw(st.integers(1, 3))):
        at = draws.draw(st.integers(0, len(data)))
        data[at : at + draws.draw(st.integers(0, 9))] = draws.draw(st.sampled_from(SPLINTERS) | st.binary(max_size=2))

    try:
        decode(bytes(data))
    except UnreadableError as error:
        assert str(error).count(".") >= 2, "a refusal gives the cause and the remedy"


@given(st.lists(DOCUMENTS, max_size=4))
def test_every_json_line_ends_as_a_row_or_a_fault(values):
    with suppress(UnreadableError):
        (table,) = decode(json_lines([*RECORDS, *values]))
        holding = {n for n, value in enumerate([*RECORDS, *values], 1) if not isinstance(value, list)}
        assert holding <= set(table.cells["_line"])


@given(DOCUMENTS)
def test_json_and_msgpack_give_the_same_headers_for_any_document(value):
    def headers(data):
        try:
            return [table.headers for table in decode(data)]
        except UnreadableError as error:
            return str(error)

    assert headers(dumped({"a": value}, indent=1)) == headers(msgpack.packb({"a": value}))
