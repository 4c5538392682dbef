"""Truths for numpy, by way of their exceptions."""

import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from sensorlake.model.truths import as_mask


@given(st.lists(st.booleans()), st.lists(st.booleans()), st.integers(0, 9))
def test_a_mask_has_the_truths_of_its_column_however_that_is_chunked_and_sliced(some, more, start):
    column = pl.concat([pl.Series(each, dtype=pl.Boolean) for each in (some, more)], rechunk=False)

    assert as_mask(column[start:]).tolist() == [*some, *more][start:]
