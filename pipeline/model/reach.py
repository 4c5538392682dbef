"""How far in time a result looks from the reading that it is about."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta


@dataclass(frozen=True)
class Reach:
    """A result at `t` depends on nothing outside `t - back` to `t + forward`."""

    back: timedelta = timedelta(0)
    forward: timedelta = timedelta(0)
    other_devices: bool = False

    def __add__(self, other: "Reach") -> "Reach":
        """The reach of one step that is applied to the results of another."""
        return Reach(self.back + other.back, self.forward + other.forward, self.other_devices or other.other_devices)

    @staticmethod
    def widest(reaches: Iterable["Reach"]) -> "Reach":
        each = [Reach(), *reaches]
        return Reach(max(r.back for r in each), max(r.forward for r in each), any(r.other_devices for r in each))
