"""From a dataset's history to the checks that are suggested for each channel."""

from collections.abc import Callable, Collection, Iterator
from typing import Any

import numpy as np

from ..ledger import Snapshot
from ..ledger.dataset import Dataset
from ..model.errors import UsageError, nearest
from ..model.flags import Flag
from ..query.scope import Scope
from ..settings import Channel
from . import bounds, frozen, jumps, network
from .history import History, history_of
from .labels import factor_for, n_touched
from .results import SuggestedChannel, SuggestedCheck, Suggestions
from .study import Proposal, Study, is_flagged

_LEAST_READINGS, _LEAST_LEVELS = 200, 4
# By kind of channel, in the order in which they set faults aside for each other.
_METHODS: dict[str, tuple[Callable[[Study], Iterator[Proposal]], ...]] = {
    "scalar": (frozen.proposals, jumps.proposals, bounds.of_values, network.proposals),
    "total": (frozen.proposals, bounds.of_values),
    "counter": (bounds.of_counter,),
    "direction": (bounds.of_direction, frozen.proposals),
}
_NEED_STEPS = frozen.proposals, jumps.proposals, bounds.of_counter


def suggestions(dataset: Dataset, snapshot: Snapshot, scope: Scope, ours: Collection[tuple[str, str]]) -> Suggestions:
    """`ours` has the channel and name of each check that was suggested before and is as it was written."""
    known = dataset.settings.channels
    if unknown := [name for name in scope.channels if name not in known]:
        raise UsageError(f"There is no channel `{unknown[0]}`. {nearest(unknown[0], known)}")
    channels = {name: known[name] for name in scope.channels or known}
    obstacles = {name: _obstacle(name, channel, snapshot, scope) for name, channel in channels.items()}
    history = history_of(snapshot, scope, [name for name in channels if not obstacles[name]], dataset.rows_per_batch)
    found, rows = [], history.batch.rows
    for done, (name, obstacle) in enumerate(obstacles.items()):
        dataset.progress("Studying channels", done, len(channels))
        if obstacle:
            found.append(SuggestedChannel(name, [], [obstacle]))
            continue
        present = dataset.settings.channels[name].checks
        theirs = [check for check in present if (name, check) not in ours]
        study = _study(dataset.name, history, name, theirs, uses_positions=not scope.mask.positions)
        found.append(_suggested(study, present, theirs))
    first, last = rows["ts"].sort().gather([0, -1])
    n_stored = history.n_stored if history.is_sample else rows.height
    return Suggestions(
        dataset.name, first, last, rows["sid"].n_unique(), rows.height, n_stored, history.is_sample, found
    )


def _obstacle(name: str, channel: Channel, snapshot: Snapshot, scope: Scope) -> str | None:
    stored, meaning = snapshot.settings.channels.get(name), {"unit", "source_unit", "kind", "derive", "corrects"}
    if name in scope.mask.channels:
        return "It is personal data, and limits would give its values away. Add --unmask to study it."
    if not stored or channel.model_dump(include=meaning) != stored.model_dump(include=meaning):
        return "Its settings have changed since the last run. Run `sensorlake run` first."
    if channel.kind == "text":
        return "It is text, which has no limits."
    if not channel.is_read and not scope.channels:
        return "It inherits the flags of its inputs. Name it with --channel for checks of its own."
    return None


def _study(dataset: str, history: History, name: str, theirs: list[str], *, uses_positions: bool) -> Study:
    series, nothing = history.batch.series(name), np.zeros(history.batch.rows.height, np.bool_)
    rows = series.rows.with_columns(_review=history.batch.reviewed(series))
    review = np.where(rows[name].is_null().to_numpy(), Flag.MISSING, rows["_review"].to_numpy())
    codes = [rows[column] for check in theirs if (column := f"{name}_qc_{check}") in rows.columns]
    flagged = np.any([nothing, *map(is_flagged, codes)], axis=0)
    failed = np.any([nothing, *(each.to_numpy() == Flag.FAIL for each in codes)], axis=0)
    return Study(
        dataset, series, review == Flag.PASS, review == Flag.FAIL, flagged, failed, uses_positions, history.fitting
    )


def _suggested(study: Study, present: dict[str, Any], theirs: list[str]) -> SuggestedChannel:
    name, n_readings = study.series.name, int((~np.isnan(study.values)).sum())
    if lack := _lack(study):
        return SuggestedChannel(name, [], [lack], n_readings)
    proposals, methods = [], _METHODS[study.kind]
    if 2 * study.sound_steps.sum() < study.sound.sum() or not study.resolution:
        study.notes.append("It has too few steps between readings within `max_gap`. Is the `cadence` right?")
        methods = tuple(each for each in methods if each not in _NEED_STEPS)
    for method in methods:
        for proposal in method(study) if study.sound.any() else ():
            study.adopt(proposal)
            proposals.append(proposal)

    checks = []
    for proposal in proposals:
        options, why = proposal.options(factor := factor_for(study, proposal)), proposal.why
        if factor != 1:
            study.flags[proposal.name] = study.flagged(proposal.name, options)
            why += "; widened to pass accepted readings" if factor > 1 else "; tightened to catch rejected readings"
        flags, was = study.flags[proposal.name], present.get(proposal.name)
        status: Any = "new" if proposal.name not in present else "same" if _is_same(was, options) else "updated"
        status = "kept" if proposal.name in theirs else status
        checks.append(
            SuggestedCheck(proposal.name, options, why, int(flags.sum()), int(study.starts(flags).sum()), status)
        )

    together = np.any(
        [study.rejected & False, *(study.flags[each.name] for each in checks if each.status != "kept")], axis=0
    )
    for word, reviewed in (("rejected", study.rejected), ("accepted", study.accepted)):
        if n := int(study.starts(reviewed).sum()):
            study.notes.append(f"These flag {n_touched(study, reviewed, together):,} of the {n:,} that people {word}.")
    return SuggestedChannel(name, checks, study.notes, n_readings, int(together.sum()))


def _is_same(stored: Any, options: dict[str, Any]) -> bool:
    return bool(stored == Channel(unit="1", checks={"it": options}).checks["it"])


def _lack(study: Study) -> str | None:
    """Why nothing can be learned."""
    if study.sound.sum() < _LEAST_READINGS:
        return f"It has fewer than {_LEAST_READINGS} sound readings, which is too few to learn from."
    if (n_levels := len(np.unique(study.values[study.sound]))) == 1:
        return "It never changes, so there is nothing to learn from. Is its sensor connected?"
    if study.kind == "scalar" and n_levels < _LEAST_LEVELS:
        return "It has only a few values, as a switch or a status code has."
    return None
