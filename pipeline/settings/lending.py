"""How a project's datasets borrow from each other."""

from collections.abc import Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any

from ..model.errors import nearest
from .channel import Channel
from .computed import Loan
from .dataset import DatasetSettings

Datasets = Mapping[str, DatasetSettings]


def in_lending_order(datasets: Datasets) -> list[str]:
    """As they are listed, but each after those that it borrows from."""

    def with_lenders(name: str) -> list[str]:
        return [*(each for lender in datasets[name].lenders for each in with_lenders(lender)), name]

    return list(dict.fromkeys(each for name in datasets for each in with_lenders(name)))


def borrowers_of(datasets: Datasets, lender: str) -> list[str]:
    """Those that borrow from a dataset, directly or through others, in lending order."""
    reached = [lender]
    for name in in_lending_order(datasets):
        if not set(reached).isdisjoint(datasets[name].lenders):
            reached.append(name)
    return reached[1:]


def problems(datasets: Datasets) -> Iterator[tuple[tuple[str, ...], str]]:
    """What is wrong with the loans between datasets, and where."""
    for name, dataset in datasets.items():
        for channel, alias, loan in _loans(dataset):
            if problem := _problem(datasets, name, loan):
                yield ("datasets", name, "channels", channel, "derive", "borrow", alias), problem
    try:
        TopologicalSorter({name: set(each.lenders) - {name} for name, each in datasets.items()}).prepare()
    except CycleError as error:
        circle = " <- ".join(reversed(error.args[1]))
        yield ("datasets", error.args[1][0]), f"it borrows from itself: {circle}. Break the circle."


def _loans(dataset: DatasetSettings) -> list[tuple[str, str, Loan]]:
    each = ((name, *pair) for name, channel in dataset.channels.items() for pair in channel.loans.items())
    return [(name, alias, loan) for name, alias, loan in each if loan.dataset]


def _problem(datasets: Datasets, name: str, loan: Loan) -> str | None:
    if loan.dataset == name:
        return f"`{name}` is this very dataset. Leave `dataset` out."
    if (lender := datasets.get(str(loan.dataset))) is None:
        return f"there is no dataset `{loan.dataset}`. {nearest(str(loan.dataset), datasets.keys() - {name})}"
    if loan.channel not in lender.channels:
        return f"`{loan.dataset}` has no channel `{loan.channel}`. {nearest(loan.channel, lender.channels)}"
    theirs, ours = lender.retention.lake_refined, datasets[name].retention
    if theirs and not any(span and span <= theirs for span in (ours.lake_raw, ours.lake_refined)):
        return (
            f"`{loan.dataset}` keeps `lake_refined` for less time than this dataset may have to be recomputed. "
            "Lengthen its `retention`, or give this one's `lake_raw` the same."
        )
    return None


def described(content: dict[str, Any], dataset: DatasetSettings, lenders: Datasets) -> dict[str, Any]:
    """A dataset as the file has it, with what each channel is that it borrows from another.

    Its ledger keeps that with its settings, and so can be read without the lender's.
    """
    for channel, alias, loan in _loans(dataset):
        channels = lenders[str(loan.dataset)].channels
        lent = {"unit": channels[loan.channel].unit, "kind": channels[loan.channel].kind}
        place = ("channels", channel, "derive", "borrow", alias, "lent")
        content = _with(content, place, lent | {"pii": _is_private(channels, loan.channel)})
    return content


def _is_private(channels: Mapping[str, Channel], name: str) -> bool:
    """As masking has it: also where the channel gives away one that is."""
    seen, todo = set[str](), {name}
    while todo:
        seen |= todo
        todo = {source for each in todo for source in channels[each].inputs if source in channels} - seen
    return any(channels[each].pii or channels[each].borrows_pii for each in seen)


def _with(content: dict[str, Any], place: tuple[str, ...], value: Any) -> dict[str, Any]:
    """A copy, since anchors may share the mappings on the way. YAML reads a key such as 10 as a number."""
    key = next((key for key in content if str(key) == place[0]), place[0])
    return content | {key: _with(content[key], place[1:], value) if place[1:] else value}
