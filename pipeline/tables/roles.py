"""What each column of a table is. Masking and `diff` go by this, and never by how a column is named."""

from dataclasses import dataclass
from enum import Enum, auto

from ..model.flags import channel_of


class Role(Enum):
    # Which row this is, or where it came from.
    FACT = auto()
    # A number about values that doesn't give them away: a count, a share or a verdict.
    QUALITY = auto()
    # A value of the row's `channel`, or a number made from such values.
    VALUE = auto()
    # The values of the channel that the column is named after.
    CHANNEL = auto()
    POSITION = auto()
    # Text that may quote any cell of a file, and an error that may do so after naming the row's `path`.
    QUOTE = auto()
    ERROR = auto()


@dataclass(frozen=True)
class Roles:
    """The columns of each role, between spaces. Any other has the role `rest`, so a forgotten one is masked."""

    facts: str = ""
    quality: str = ""
    values: str = ""
    positions: str = ""
    quotes: str = ""
    errors: str = ""
    rest: Role = Role.VALUE

    def of(self, column: str) -> Role:
        names = (self.facts, self.quality, self.values, self.positions, self.quotes, self.errors)
        roles = (Role.FACT, Role.QUALITY, Role.VALUE, Role.POSITION, Role.QUOTE, Role.ERROR)
        unnamed = Role.QUALITY if self.rest is Role.CHANNEL and channel_of(column)[1] else self.rest
        return next((role for each, role in zip(names, roles, strict=True) if column in each.split()), unnamed)


# A table that holds no value of any channel, and one with a column for each.
BOOKKEEPING = Roles(rest=Role.FACT)
WIDE = Roles("sid ts ts_device state_id", rest=Role.CHANNEL)
