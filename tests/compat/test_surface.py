"""A program written against a release keeps working, and nothing becomes public by accident."""

import pytest

import surface


@pytest.fixture(scope="module")
def current():
    return surface.current()


def test_nothing_released_is_lost_moved_or_newly_required(current):
    assert list(surface.breaks(surface.released(), current)) == []


def test_all_that_is_public_is_on_record(current):
    assert list(surface.additions(surface.released(), current)) == [], "If the addition is meant, run: make surface"


def test_a_break_is_told_from_an_addition():
    old = {"f()": ["0=a!", "1=b", "c!"], "g()": []}
    wider = {"f()": ["0=a", "1=b", "c!", "d"], "g()": [], "h()": []}

    assert list(surface.breaks(old, wider)) == []
    assert list(surface.additions(old, wider)) == ["f(): 0=a d", "h():"]
    assert list(surface.breaks(old, {"f()": ["0=a!", "b", "c!", "d!"]})) == [
        "f() lost 1=b",
        "f() now needs d!",
        "g() is gone",
    ]
