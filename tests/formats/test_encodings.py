"""Text is the same whether it is decoded whole, in parts or as a stream."""

import io

import pytest

from sensorlake.formats.encodings import decoded, streamed

# As two programs leave it, with a byte that Windows-1252 lacks.
MIXED = "°C €😀\r\n".encode() + "é°C €\n".encode("cp1252") + b"\x81\r"
TEXT = "°C €😀\r\né°C €\n\x81\r"


def test_utf8_and_windows_bytes_read_the_same_at_whichever_line_a_file_is_cut():
    assert decoded(MIXED, None) == "".join(decoded(line, None) for line in MIXED.splitlines(keepends=True)) == TEXT


@pytest.mark.parametrize("encoding", [None, "utf-8-sig", "utf-16", "utf-32"])
def test_a_stream_gives_the_same_text_across_its_blocks(encoding):
    data = (TEXT * 9000).encode(encoding) if encoding else MIXED * 9000

    assert list(streamed(io.BytesIO(data))) == ["°C €😀\r\n", "é°C €\n", "\x81\r"] * 9000
