"""The most that a file may ask of the readers. All lie well above real files."""

LINE_BYTES = 2**20
EMPTY_LINES = 2_000_000
COLUMNS = 10_000
PREAMBLE_LINES = 5_000
PREAMBLE_BYTES = 2**19
NESTING = 64
DECOMPRESSED_BYTES = 2**30
