"""Moving limits toward what people have said of the readings."""

import numpy as np

from ..checks.spans import Mask
from .study import Proposal, Study

# The nearest first, so that a limit moves no further than the reviews ask.
_FACTORS = (1.4, 0.7, 2, 0.5, 3, 5)
# So many new alarms that nobody has reviewed outweigh one more agreement with a review.
_ALARMS_PER_REVIEW = 3


def factor_for(study: Study, proposal: Proposal) -> float:
    """By how much to widen a check's limits to flag more of the rejected stretches, and fewer of the accepted."""
    if not study.accepted.any() and not study.rejected.any():
        return 1
    as_proposed = study.flags[proposal.name]
    others = np.any([study.flagged_before, *(f for name, f in study.flags.items() if name != proposal.name)], axis=0)
    unreviewed = ~(study.accepted | study.rejected | others)
    n_alarms = n_touched(study, as_proposed & unreviewed, as_proposed)

    def merit(flags: Mask) -> float:
        n_new = max(0, n_touched(study, flags & unreviewed, flags) - n_alarms)
        agreement = n_touched(study, study.rejected, flags | others) - n_touched(study, study.accepted & flags, flags)
        return agreement - n_new / _ALARMS_PER_REVIEW

    may_tighten = n_touched(study, study.rejected, as_proposed | others) < study.starts(study.rejected).sum()
    may_widen = (study.accepted & as_proposed).any()
    merits = {1.0: merit(as_proposed)}
    for factor in _FACTORS:
        if may_widen if factor > 1 else may_tighten:
            merits[factor] = merit(study.flagged(proposal.name, proposal.options(factor)))
    return max(merits, key=merits.__getitem__)


def n_touched(study: Study, stretches: Mask, flags: Mask) -> int:
    """How many of the stretches hold a flagged reading."""
    return len(np.unique(study.starts(stretches).cumsum()[stretches & flags]))
