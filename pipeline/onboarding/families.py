"""Which files belong in one dataset."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta

from ..model import units
from ..model.errors import attempt
from .cadence import cadence_of
from .channels import readings_of
from .survey import Sample

_FEWEST_STEPS = 5


@dataclass
class Family:
    """Files of one logger table, or with much the same columns, that agree in cadence, stamp and units."""

    table: str | None
    stamp: str | None
    cadence: timedelta | None = None
    units: dict[str, str | None] = field(default_factory=dict)
    samples: list[Sample] = field(default_factory=list)

    def admits(self, other: "Family") -> bool:
        shared = self.units.keys() & other.units.keys()
        is_in_step = None in (self.cadence, other.cadence) or self.cadence == other.cadence
        return (
            self.stamp == other.stamp
            and (self.table == other.table or (self._are_sheets(other) and self.units.keys() == other.units.keys()))
            and is_in_step
            and _guessed_shape(self.samples[0]) == _guessed_shape(other.samples[0])
            and 2 * len(shared) >= min(len(self.units), len(other.units)) + (len(shared) < 2)
            and all(_converts(self.units[name], other.units[name]) for name in shared)
        )

    def take(self, other: "Family") -> None:
        self.cadence = self.cadence or other.cadence
        self.units |= {name: self.units.get(name) or unit for name, unit in other.units.items()}
        self.samples += other.samples

    def _are_sheets(self, other: "Family") -> bool:
        """Like sheets of a workbook are devices or months. Like tables of a logger are different statistics."""
        return self.samples[0].description.format == other.samples[0].description.format == "xlsx"


def families_of(samples: Sequence[Sample]) -> list[Family]:
    """The family with the most files comes first."""
    families: list[Family] = []
    for sample in samples:
        stated = {column.name.casefold(): column.unit for column, _ in readings_of(sample)}
        alone = Family(sample.table, sample.description.stamp, _clear_cadence(sample), stated, [sample])
        if family := next((family for family in families if family.admits(alone)), None):
            family.take(alone)
        else:
            families.append(alone)
    return sorted(families, key=lambda family: -len(family.samples))


def _guessed_shape(sample: Sample) -> tuple[str, ...]:
    """Columns without a header have only their place to go by."""
    return sample.description.headers if "columns" in sample.options else ()


def _clear_cadence(sample: Sample) -> timedelta | None:
    found = cadence_of(sample.steps) if len(sample.steps) >= _FEWEST_STEPS else None
    return found[0] if found and found[1] > 0.8 else None


def _converts(one: str | None, other: str | None) -> bool:
    return not (one and other) or bool(attempt(units.certain_conversion, one, other))
