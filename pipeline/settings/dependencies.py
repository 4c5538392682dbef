"""How a dataset's channels are computed from each other."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter

import polars as pl

from ..model import units
from ..model.errors import nearest
from .channel import Channel
from .computed import Derivation, Loan
from .expressions import Expression, Term
from .project import Problem
from .quantities import contradiction

Channels = Mapping[str, Channel]


def in_computing_order(channels: Channels) -> list[str]:
    """Each channel after its inputs."""
    return list(TopologicalSorter({name: channel.inputs for name, channel in channels.items()}).static_order())


def probes_of(channels: Channels, name: str) -> list[str]:
    """The channel, and all of the same device that go into it: a new probe in any starts its series anew."""
    return sorted({name, *(probe for each in channels[name].own_inputs for probe in probes_of(channels, each))})


def has_channel(channels: Channels, name: str) -> pl.Expr:
    """Whether each row's device can have a value of the channel at all. The settings keep some to certain devices."""
    channel = channels[name]
    needs = [has_channel(channels, each) for each in channel.own_inputs]
    if channel.derive:
        needs = [channel.derive.holds, *([] if Expression(channel.derive.expression).tolerates_gaps else needs)]
    if channel.rating and channel.rating.sids:
        needs.append(pl.col("sid").is_in(channel.rating.sids))
    return pl.all_horizontal(True, *needs)


def lent_channel(channels: Channels, loan: Loan) -> Channel:
    """The channel that is borrowed. Of another dataset's, only the unit and kind are known."""
    if loan.dataset:
        return Channel.model_construct(**(loan.lent.model_dump() if loan.lent else {}))
    return channels[loan.channel]


def terms_of(channels: Channels) -> dict[str, Term]:
    return {name: channel.term(name) for name, channel in channels.items()}


def borrowed_column(name: str, alias: str) -> str:
    return f"{name}__{alias}"


def formula_of(channels: Channels, name: str, derivation: Derivation) -> Term:
    """A derived channel's value, for rows that have the `borrowed_column` of each of its loans."""
    loans = {
        alias: lent_channel(channels, loan).term(borrowed_column(name, alias))
        for alias, loan in derivation.borrow.items()
    }
    return Expression(derivation.expression).translate(terms_of(channels) | loans, channels[name].term(name).sort)


def problems(channels: Channels) -> Iterator[Problem]:
    """What is wrong with the units and the inputs of channels."""
    for name, channel in channels.items():
        if channel.unit and not channel.quantity and (clash := contradiction(name, channel.unit)):
            yield ("channels", name, "unit"), clash
        for key, problem in _misfits(channels, name):
            yield ("channels", name, key), problem
        try:
            _require_inputs(channels, name)
        except ValueError as error:
            key = "derive" if channel.derive else "rating" if channel.rating else "corrects"
            yield ("channels", name, key), str(error)
    try:
        in_computing_order(channels)
    except CycleError as error:
        circle = error.args[1]
        yield ("channels", circle[0]), f"it is computed from itself: {' <- '.join(reversed(circle))}. Break the circle."


def _misfits(channels: Channels, name: str) -> Iterator[tuple[str, str]]:
    """The keys that don't suit the channel's kind, or that name the wrong channel."""
    channel = channels[name]
    for key, kind in (("speed", "direction"), ("wraps_at", "counter"), ("restarts", "counter")):
        if getattr(channel, key) and channel.kind != kind:
            yield key, f"only a {kind} has `{key}`. Add `kind: {kind}`, or remove it."
    speeds = [other for other, each in channels.items() if each.kind in ("scalar", "total")]
    if channel.speed and channel.speed not in speeds:
        yield "speed", f"`{channel.speed}` is no channel that holds a speed. {nearest(channel.speed, speeds)}"
    for former in channel.was:
        if former in channels:
            yield "was", f"there still is a channel `{former}`. Remove that one, or take the name out of `was`."
        elif others := [other for other in channels if other != name and former in channels[other].was]:
            yield "was", f"`{others[0]}` was `{former}` too, and only one can go on from it. Remove it from one."


def _require_inputs(channels: Channels, name: str) -> None:
    channel = channels[name]
    for each in channel.inputs:
        if each not in channels:
            raise ValueError(f"there is no channel `{each}`. {nearest(each, channels.keys() - {name})}")
    if channel.corrects:
        source = channels[channel.corrects]
        if (channel.unit, channel.kind) != (source.unit, source.kind):
            raise ValueError("a corrected series has the `unit` and `kind` of its source. Leave them out.")
    if channel.rating and channels[channel.rating.of].kind == "text":
        raise ValueError(f"`{channel.rating.of}` is text. A rating is `of` a channel of numbers.")
    if derivation := channel.derive:
        for alias, loan in derivation.borrow.items():
            if loan.interpolate and lent_channel(channels, loan).kind in ("text", "total"):
                raise ValueError(
                    f"`{alias}` is text or a total, which has no line between readings. Drop `interpolate`."
                )
            if alias in channels or alias not in Expression(derivation.expression).names:
                raise ValueError(f"`{alias}` is borrowed. Use it in the expression, under a name that no channel has.")
        _require_same_scale(formula_of(channels, name, derivation).unit, channel.unit)


def _require_same_scale(computed: str | None, stated: str | None) -> None:
    # A difference of two temperatures in degC is rightly in K, so the offset doesn't count.
    with suppress(ValueError):
        if not computed or not stated or units.is_label(computed) or units.conversion(computed, stated)[0] == 1:
            return
    raise ValueError(f"this gives {computed}, but the channel's unit is {stated}. Multiply by the factor between them.")
