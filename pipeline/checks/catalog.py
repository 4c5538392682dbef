"""The checks by the names that settings give them, with their overrides."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from functools import cache, lru_cache
from typing import Any

from pydantic import ValidationError

from ..model.errors import nearest
from ..model.reach import Reach
from ..settings import Channel, DatasetSettings
from ..settings.extents import Extent
from ..settings.fields import listed
from .base import Check
from .builtin.attenuated_signal import AttenuatedSignal
from .builtin.calibration_valid import CalibrationValid
from .builtin.climatology import Climatology
from .builtin.consistency import Consistency
from .builtin.cross_sensor import CrossSensor
from .builtin.flat_line import FlatLine
from .builtin.jump import Jump, JumpAfterHold
from .builtin.monotonic import Monotonic
from .builtin.offset import Offset
from .builtin.range import Range
from .builtin.rate_of_change import RateOfChange
from .builtin.spike import Spike
from .builtin.step_sigma import StepSigma
from .builtin.stuck import Stuck
from .custom import Own

CHECKS: dict[str, type[Check]] = {
    "range": Range,
    "spike": Spike,
    "rate_of_change": RateOfChange,
    "flat_line": FlatLine,
    "stuck": Stuck,
    "jump": Jump,
    "jump_after_hold": JumpAfterHold,
    "offset": Offset,
    "climatology": Climatology,
    "attenuated_signal": AttenuatedSignal,
    "step_sigma": StepSigma,
    "cross_sensor": CrossSensor,
    "consistency": Consistency,
    "calibration_valid": CalibrationValid,
    "monotonic": Monotonic,
}
_EXTENT = {"sid", "from", "to"}


@dataclass(frozen=True)
class Configured:
    """A check, and what it becomes for some devices and dates, where the last override stands. None judges nothing."""

    usual: Check | None
    overrides: tuple[tuple[Extent, Check | None], ...] = ()

    @property
    def variants(self) -> list[Check]:
        return [check for check in (self.usual, *(check for _, check in self.overrides)) if check]

    @property
    def compares_devices(self) -> bool:
        """Whether it waits for the channel's other verdicts, which decide what the devices lend each other."""
        return any(isinstance(check, CrossSensor) for check in self.variants)


def spelled_out(name: str, given: Any) -> dict[str, Any]:
    """A check's options as keys and values, with `check`: a name in the catalog, or `module:attribute`."""
    if given is None or given is True or isinstance(given, dict):
        return {"check": name, **(given if isinstance(given, dict) else {})}
    if name in CHECKS and (key := CHECKS[name].shorthand):
        return {"check": name, key: given}
    if name in CHECKS or not isinstance(given, str):
        raise ValueError(f"expected keys and values, such as `suspect` and `fail`, not `{given}`.")
    return {"check": given}


def usual(options: Mapping[str, Any]) -> Check | None:
    """The check where no override holds. It needs no limit if its overrides have them."""
    return _parsed(options, may_be_off=bool(options.get("overrides")))


def overridden(options: Mapping[str, Any], override: Any) -> tuple[Extent, Check | None]:
    """An override keeps the options that it doesn't name."""
    if not isinstance(override, dict) or not override.keys() & _EXTENT or override.keys() & {"check", "overrides"}:
        raise ValueError("an override says where it holds, with `sid`, `from` or `to`, and which limits hold there.")
    extent = Extent.model_validate({key: override[key] for key in override.keys() & _EXTENT})
    return extent, _parsed({**options, **{key: override[key] for key in override.keys() - _EXTENT}}, may_be_off=True)


def overrides_in(options: Mapping[str, Any]) -> list[Any]:
    return list(listed(options.get("overrides") or []))


def _parsed(options: Mapping[str, Any], *, may_be_off: bool) -> Check | None:
    kind, own = str(options["check"]), {key: value for key, value in options.items() if key != "overrides"}
    if ":" in kind:
        return Own.model_validate(own)
    if kind not in CHECKS:
        raise ValueError(f"unknown check `{kind}`. {nearest(kind, CHECKS)} One of your own is `module:attribute`.")
    try:
        return CHECKS[kind].model_validate({key: value for key, value in own.items() if key != "check"})
    except ValidationError as error:
        if may_be_off and error.errors()[0]["type"] == "no_limit":
            return None
        raise


def checks_of(channel: Channel) -> dict[str, Configured]:
    return {name: configured(name, given) for name, given in channel.checks.items()}


def configured(name: str, given: Any) -> Configured:
    return _configured(json.dumps(spelled_out(name, given)))


@lru_cache(maxsize=1024)
def _configured(text: str) -> Configured:
    options = json.loads(text)
    return Configured(usual(options), tuple(overridden(options, each) for each in overrides_in(options)))


def reach_of(settings: DatasetSettings, max_gap: timedelta) -> Reach:
    """How far a refined reading looks, through every channel that it is computed from or checked against."""
    channels = settings.channels

    @cache
    def of_values(name: str) -> Reach:
        return _of_computing(channels[name], max_gap) + Reach.widest(map(of_values, channels[name].inputs))

    @cache
    def of_verdicts(name: str) -> Reach:
        alone, across = (
            [
                check
                for each in checks_of(channels[name]).values()
                if each.compares_devices == last
                for check in each.variants
            ]
            for last in (False, True)
        )
        own = (c.reach(max_gap) + Reach.widest(map(of_values, [name, *c.reads(channels)])) for c in alone)
        inherited = _of_computing(channels[name], max_gap) + Reach.widest(map(of_verdicts, channels[name].inputs))
        return Reach.widest([of_values(name), inherited, *own]) + Reach.widest(c.reach(max_gap) for c in across)

    return Reach.widest(map(of_verdicts, channels))


def _of_computing(channel: Channel, max_gap: timedelta) -> Reach:
    if tolerances := [loan.tolerance for loan in channel.loans.values() if not loan.dataset]:
        return Reach(max(tolerances), max(tolerances), other_devices=True)
    return Reach(max_gap, max_gap) if any(each.remove_spikes for each in channel.corrections) else Reach()


def has_own_checks(settings: DatasetSettings) -> bool:
    """Whether refining runs any of the user's code."""
    checks = [check for channel in settings.channels.values() for check in checks_of(channel).values()]
    return any(isinstance(check.usual, Own) for check in checks)
