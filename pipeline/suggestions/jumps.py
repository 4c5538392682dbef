"""How far a living signal moves from one reading to the next."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

import numpy as np

from ..checks.spans import Floats, Mask
from ..checks.steps import Steps
from ..model.wording import some
from .limits import graded, round_span, rounded, spelled
from .study import Options, Proposal, Study


@dataclass(frozen=True)
class Rule:
    """`min_step` is the step that this `share` of a device's steps keep within, and `suspect` at least this `limit`."""

    share: float
    limit: float
    # `max_step` is so many times `min_step`, so that a burst of faults can't pass for the usual.
    most: float | None = None


# A lone jump has to be large. One that is undone, or that ends a hold, has a second sign against it, so less will do.
RULES = {"offset": Rule(0.9, 5), "jump": Rule(0.99, 6, 3), "jump_after_hold": Rule(0.9, 4)}
_SPAN_IN_CADENCES = 16
# An offset may last a good half day, within these many cadences.
_LONGEST, _LONGEST_IN_CADENCES = timedelta(hours=15), (6, 1000)
_RUNG, _NOISY = 1.4, 8
# A signal may pass a limit by nature once in so many readings. Two such jumps within `longest` would make an offset.
_ONE_IN, _ONE_IN_LONGESTS = 2000, 10


def proposals(study: Study) -> Iterator[Proposal]:
    least, most = (n * study.cadence for n in _LONGEST_IN_CADENCES)
    longest, anywhere = min(max(_LONGEST, least), most), ~np.isnan(study.steps)
    one_in = max(_ONE_IN, _ONE_IN_LONGESTS * longest / study.cadence)
    why = "spikes and shifted stretches"
    for proposal in _proposal(study, "offset", why, anywhere, one_in, longest=spelled(longest)):
        if _switches(study, study.flagged(proposal.name, proposal.options(1)), longest):
            study.notes.append("It switches between levels as a matter of course, so its jumps aren't checked.")
            return
        yield proposal
    yield from _proposal(study, "jump", "sudden moves that last", anywhere, _ONE_IN)
    # Whatever often rests starts from a hold each time.
    if study.resting.mean() < 0.1:
        why = "moves after a repeated value"
        yield from _proposal(study, "jump_after_hold", why, np.roll(study.steps, 1) == 0, _ONE_IN)


def _proposal(study: Study, name: str, why: str, counts: Mask, one_in: float, **fixed: str) -> Iterator[Proposal]:
    rule, sizes, span = RULES[name], np.abs(study.steps), round_span(_SPAN_IN_CADENCES * study.cadence)
    living = study.sound_steps & ~(study.resting & np.roll(study.resting, 1))
    if not living.any():
        return
    own = {sid: max(step, study.resolution) for sid, step in study.by_device(sizes, living, rule.share).items()}
    typical = np.median([*own.values()]) if own else np.quantile(sizes[living], rule.share)
    usual = max(study.resolution, float(typical))
    if name == "offset" and (noisy := [sid for sid, step in own.items() if step > _NOISY * usual]):
        study.notes.append(f"Far noisier than the rest, and judged by their own steps: {some(noisy)}. Is that right?")

    floors = np.concatenate([np.full(len(at), own.get(sid, usual)) for sid, at in study.series.devices.items()])
    steps, lowest = Steps(study.series, span, floors.min()), rule.limit / _RUNG
    doubted = np.where(living & counts & (sizes > lowest * floors), sizes, 0)[steps.rows]
    ratios = np.minimum(steps.ratios(doubted, lowest), doubted / floors[steps.rows])
    limit = _above_nature(ratios, rule.limit, max(3, living.sum() / one_in))

    def options(factor: float) -> Options:
        def scaled(step: float) -> Options:
            bounds = {"min_step": rounded(step)} | ({"max_step": rounded(step * rule.most)} if rule.most else {})
            return {"span": spelled(span), **bounds, **fixed, "suspect": rounded(limit * factor)}

        return graded(usual, own, scaled)

    yield Proposal(name, f"for {why}, as {rule.share:.0%} of steps are within {rounded(usual):g}", options)


def _switches(study: Study, shifted: Mask, longest: timedelta) -> bool:
    """Whether shifted stretches are too much of the history to be faults, as with a pump or a door."""
    sound = study.sound
    n_lasting = int((study.starts(shifted) & np.roll(shifted, -1) & sound).sum())
    return bool(shifted[sound].mean() > 1 / 3 or n_lasting > max(10, int(sound.sum()) * study.cadence / longest))


def _above_nature(ratios: Floats, limit: float, most: float) -> float:
    """The limit, raised while it cuts into a tail that thins out steadily. Faults are a heap with little below it."""

    def n_on_rung(low: float) -> int:
        return int(((ratios > low) & (ratios <= low * _RUNG)).sum())

    while min(n_on_rung(limit), n_on_rung(limit / _RUNG) / 3) > most:
        limit *= _RUNG
    return limit
