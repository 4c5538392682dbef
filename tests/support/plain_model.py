"""The lake's rules once more, in plain dictionaries and loops, for the state machine to compare with.

A time is a minute since the start, a reading's key is (sid, minute), and its cells are a tuple.
"""

from dataclasses import dataclass, field

HORIZON, CLOSE_AFTER, MAX_GAP, SPIKE = 180, 5, 45, 2.5


@dataclass
class Row:
    key: tuple
    cells: tuple
    amendment: tuple | None = None

    @property
    def hour(self):
        return self.key[1] // 60

    @property
    def facts(self):
        return [self.key] + [(self.key, i, value) for i, value in enumerate(self.cells) if value is not None]


@dataclass
class Model:
    hold: str
    deliveries: dict = field(default_factory=dict)
    n_deliveries: int = 0
    # The status of each amendment that was held, by (hour, delivery).
    amendments: dict = field(default_factory=dict)
    original: dict = field(default_factory=dict)
    has_stored: bool = False
    # The raw table as it was when it expired. What was published from it stays.
    expired: dict | None = None

    def rows(self, held=False):
        rows = [row for _, rows in sorted(self.deliveries.items()) for row in rows]
        return [row for row in rows if (self.amendments.get(row.amendment) in ("pending", "rejected")) == held]

    def raw(self):
        table, had = {}, set()
        for row in self.rows():
            cells = table.setdefault(row.key, [None] * len(row.cells))
            for fact in row.facts[1:]:
                if fact not in had:
                    had.add(fact)
                    cells[fact[1]] = fact[2]
        return {key: tuple(cells) for key, cells in table.items()}

    def take(self, readings, now):
        self.n_deliveries += 1
        raw, known = self.raw(), {fact for row in self.rows() for fact in row.facts}
        holders = {fact: row.amendment for row in reversed(self.rows(held=True)) for fact in row.facts}
        rows, novel = [Row(*reading) for reading in readings], {}
        for row in rows:
            unknown = [fact for fact in row.facts if fact not in known]
            if unknown and all(fact in holders for fact in unknown):
                row.amendment = max(holders[fact] for fact in unknown)
            elif unknown:
                replaces = any(
                    row.key in raw and raw[row.key][fact[1]] is not None for fact in unknown if len(fact) == 3
                )
                novel.setdefault(row.hour, []).append((row, replaces))
        for hour, theirs in novel.items():
            is_late = hour in self.original and now - (hour + 1) * 60 > HORIZON
            if self.expired is not None or (is_late and (self.hold == "all" or any(r for _, r in theirs))):
                self.amendments[hour, self.n_deliveries] = "pending"
                for row, _ in theirs:
                    row.amendment = (hour, self.n_deliveries)
        self.deliveries[self.n_deliveries] = rows
        self.has_stored |= bool(self.raw())

    def close(self, now):
        for hour in range((now - CLOSE_AFTER) // 60) if self.has_stored else ():
            self.original.setdefault(hour, self.n_records(hour))

    def retract(self, delivery):
        del self.deliveries[delivery]
        self._forget_empty_amendments()

    def reread(self, delivery, readings):
        self.deliveries[delivery] = rows = [Row(*reading) for reading in readings]
        for row in rows:
            if self.amendments.get((row.hour, delivery)) == "accepted":
                row.amendment = (row.hour, delivery)
            else:
                self.amendments.pop((row.hour, delivery), None)
        self._forget_empty_amendments()

    def _forget_empty_amendments(self):
        owning = {row.amendment for rows in self.deliveries.values() for row in rows}
        self.amendments = {key: status for key, status in self.amendments.items() if key in owning}

    def expire(self):
        self.expired, self.deliveries = self.published(), {}

    def published(self):
        return self.raw() if self.expired is None else self.expired

    def n_records(self, hour):
        return sum(minute // 60 == hour for _, minute in self.published())

    def spikes(self):
        """The spike verdict of the first cell of each reading in a closed window."""
        raw, verdicts = self.published(), {}
        keys = sorted(raw)
        for before, key, after in zip([None, *keys], keys, [*keys[1:], None], strict=False):
            sides = [raw[k][0] for k in (before, after) if k and k[0] == key[0] and abs(k[1] - key[1]) <= MAX_GAP]
            if raw[key][0] is None:
                verdicts[key] = 9
            elif len(sides) < 2 or None in sides:
                verdicts[key] = 2
            else:
                verdicts[key] = 4 if abs(raw[key][0] - sum(sides) / 2) > SPIKE else 1
        return {key: verdict for key, verdict in verdicts.items() if key[1] // 60 in self.original}

    def means(self, minutes):
        """The count and mean of the first cell, without spikes, by device and period."""
        raw, used = self.published(), {}
        for key, verdict in self.spikes().items():
            start = key[1] // minutes * minutes
            if (start + minutes) // 60 - 1 in self.original:
                used.setdefault((key[0], start), []).extend([raw[key][0]] if verdict in (1, 2) else [])
        return {key: (len(values), sum(values) / len(values) if values else None) for key, values in used.items()}

    def absent(self):
        """Each closed hour in which a device has no value, from the hour of its first."""
        valued = {(sid, minute // 60) for (sid, minute), cells in self.published().items() if cells != (None, None)}
        return {
            (sid, hour) for sid, first in valued for hour in self.original if hour > first and (sid, hour) not in valued
        }
