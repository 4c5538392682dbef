"""Units that each row states for itself: after its number, or in a column beside it."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from ...formats.table import FAULT, Table
from ...model import units
from ...model.errors import attempt
from ...model.units import unit_column
from ...settings import Channel, Source
from ..file import File
from ..headers import bare_unit, either, first_named, header_for, is_index, is_unit, label, matching, words_of
from ..numbers import is_number, unit_after
from ..time.wall_clock import as_text
from .channels import VALUES

_UNIT = r"(?:units?(?: of measure(?:ment)?| name| code| symbol)?|uom|einheit|unités?|eenheid|unidad)"
_NAMES_UNITS = re.compile(rf"(?:(.+?) )??{_UNIT}(?: (?:of )?(\D.*))?(?: \d+)?")
_ANY_VALUE = re.compile(r"(?:result ?)?(?:measure(?:ment)? ?)*|value|reading|parameter|data|engineering|eng")
_NO_QUANTITY = re.compile(r"lat(?:itude)?|lon(?:g|gitude)?|lng|(?:.* )?(?:id|flags?|qc|quality|status|code)")
_NUMBER_AND_UNIT = r"^(?<number>[<≤(+−-]? ?[\d.,'’ -]*[\d-](?:[eE][-+]?\d+)?)(?<unit>\s*[^\d\s.,'’)+-].{0,20})$"

# The channels that read each header.
Fed = Mapping[str, Sequence[Channel]]


@dataclass(frozen=True)
class _Claim:
    """A column that is named like one of units, and the columns that they may be of."""

    header: str
    owners: Sequence[str]
    # The settings say so; or its name or place leaves no doubt of the owner; or its name is that of no column.
    is_given: bool = False
    is_plain: bool = False
    is_stray: bool = False


def _conversion(unit: str, channel: Channel) -> tuple[float, float] | None:
    """To the unit that the channel's numbers are otherwise taken to be in."""
    assumed = channel.source_unit or channel.unit
    return None if assumed is None or units.is_label(assumed) else attempt(units.certain_conversion, unit, assumed)


def split_units(cells: pl.Series, first: str | None, channel: Channel | None) -> tuple[pl.Series, pl.Series | None]:
    """Cells such as `12.5 °C` as their number and their unit. `first` is the unit after the first row's number.

    Any other must suit the channel, and a letter alone is more often a flag. Else the cell stays as it is.
    """
    if cells.dtype != pl.String or not cells.str.contains(r"[\d-]\s*[^\d\s.,+-]").any():
        return cells, None
    parts = cells.str.strip_chars().str.extract_groups(_NUMBER_AND_UNIT).struct.unnest()

    def is_taken(unit: str, spaced: str) -> bool:
        is_flag = first is None and len(unit) == 1 and unit.isalpha()
        if unit == first or is_flag or not unit_after(f"1{spaced}"):
            return unit == first
        return channel is None or _conversion(unit, channel) is not None

    taken = {each: each.strip() for each in parts["unit"].drop_nulls().unique() if is_taken(each.strip(), each)}
    if not taken:
        return cells, None
    stated = parts["unit"].replace_strict(taken, default=None, return_dtype=pl.String)
    return parts["number"].zip_with(stated.is_not_null(), cells).alias(cells.name), stated


def units_in_column(cells: pl.Series) -> pl.Series:
    texts = as_text(cells)
    bare = {text: bare_unit(text) for text in texts.drop_nulls().unique() if text.lower() not in {"null", "#n/a"}}
    return texts.replace_strict(bare, default=None, return_dtype=pl.String)


def units_beside(
    table: Table, headers: Sequence[str], fed: Fed | None, files: Mapping[int, File]
) -> Iterator[tuple[str, str, pl.Series]]:
    """The header of some values, that of the column with their units, and those units.

    `headers` may hold either. With no channels to go by, an owner that is unclear is a doubt, and else a refusal.
    """
    source = next(iter(files.values())).source
    for claim in _claims(headers, source):
        stated = units_in_column(table.cells[claim.header])
        cells = table.cells.with_columns(stated.alias(claim.header))
        cells = cells.filter(pl.col(FAULT).is_null()) if FAULT in cells else cells
        is_numeric = (pl.col(h).cast(pl.String).str.contains(r"^\s*[-+<]?[.,]?\d[^:/]*$").any() for h in claim.owners)
        pieces: dict[str, list[int]] = {}
        words = pl.col(claim.header).drop_nulls().value_counts(name="_n")
        for row in cells.group_by("_piece").agg(words, *is_numeric).to_dicts():
            counts = {each[claim.header]: each["_n"] for each in row[claim.header]}
            numeric = [
                h for h in claim.owners if (any(c.kind != "text" for c in fed[h]) if fed and h in fed else row[h])
            ]
            for owner in _owners(claim, counts, numeric, fed, files[row["_piece"]]) if counts else ():
                pieces.setdefault(owner, []).append(row["_piece"])
        for owner, theirs in pieces.items():
            yield owner, claim.header, stated.set(~table.cells["_piece"].is_in(theirs), None)


def _claims(headers: Sequence[str], source: Source) -> Iterator[_Claim]:
    given = {h: owners for name, owners in source.unit_columns.items() for h in matching(name, headers)}
    for header, names in given.items():
        yield _Claim(header, [header_for("unit_columns", name, headers) for name in names], is_given=True)
    named = {h: found for h in headers if h not in given and (found := _NAMES_UNITS.fullmatch(words_of(h)))}
    if not named:
        return
    values = [h for h in headers if h not in named and h not in given]
    subjects = {header: " ".join(filter(None, found.groups())) for header, found in named.items()}
    bare = [header for header, subject in subjects.items() if _ANY_VALUE.fullmatch(subject)]
    quantities = [h for h in values if not (is_index(h) or _NO_QUANTITY.fullmatch(words_of(h)))]
    for header, subject in subjects.items():
        if owners := _named_for(subject, values):
            yield _Claim(header, owners, is_plain=len(owners) == 1)
        elif header not in bare:
            kin = [h for h in quantities if words_of(h).startswith(subject) or subject.startswith(words_of(h))]
            yield _Claim(header, kin or quantities, is_stray=not kin)
        elif len(bare) > 1 and (neighbour := _neighbour(header, bare, headers, quantities)):
            yield _Claim(header, [neighbour])
        elif value := first_named(values, VALUES):
            yield _Claim(header, [value])
        else:
            yield _Claim(header, [h for h in quantities if not label(h).unit] or quantities)


def _named_for(subject: str, values: Sequence[str]) -> list[str]:
    """`temp_unit` goes with `temp`, and `temp.unit` with `temp.value`."""
    wanted = {subject, f"{subject} value", subject.rpartition(" measure")[0] + " result measure value"}
    return [header for header in values if subject and {words_of(header), words_of(label(header).name)} & wanted]


def _neighbour(header: str, bare: Sequence[str], headers: Sequence[str], quantities: Collection[str]) -> str | None:
    """Where several columns are just `unit`, they all follow their values, or all go before them."""
    padded = ["", *headers, ""]
    sides = [step for step in (-1, 1) if all(padded[padded.index(each) + step] in quantities for each in bare)]
    return padded[padded.index(header) + sides[0]] if sides else None


def _owners(
    claim: _Claim, counts: Mapping[str, int], numeric: Sequence[str], fed: Fed | None, file: File
) -> Sequence[str]:
    """Whose units a column holds in one piece. `counts` has the rows of each of its words."""
    if claim.is_given or not numeric:
        return claim.owners if claim.is_given else ()
    channels = {header: (fed or {}).get(header, ()) for header in numeric}
    setting = f"unit_columns: {{{claim.header}: [{numeric[0]}]}}"
    remedy = f"Name their columns, or none, as in `{setting}`, for this source in sensorlake.yaml"
    # `unit` may as well name a machine.
    reading = [channel for each in channels.values() for channel in each]
    n_units = sum(n for word, n in counts.items() if _is_a_unit(word, reading, is_read=fed is not None))
    if 2 * n_units <= sum(counts.values()) and claim.header not in file.facts.get("unit_columns", ()):
        if claim.is_plain and any(channels.values()):
            file.doubt(f"`{claim.header}` holds no unit that sensorlake knows, and is passed over. {remedy}.")
        return ()
    file.facts["unit_columns"] = sorted({claim.header, *file.facts.get("unit_columns", ())})
    changes = {header: {_conversion(unit, c) for unit in counts for c in its} for header, its in channels.items()}
    is_blind = {h: not its or any(units.is_label(c.unit or "") for c in its) for h, its in channels.items()}
    suited = numeric if len(numeric) == 1 else [h for h in numeric if is_blind[h] or changes[h] - {None}]
    if len(suited) == 1 and not claim.is_stray:
        return suited
    varies = len(set(map(units.spelled, counts))) > 1
    problem = f"`{claim.header}` could hold the units of {either(suited)}. {remedy}"
    if fed is None and varies:
        file.doubt(f"{problem}.")
    elif any(changes[h] - {None, (1.0, 0.0)} or (varies and is_blind[h] and channels[h]) for h in suited):
        file.refuse(f"{problem}, then run again.")
    return ()


def _is_a_unit(word: str, channels: Sequence[Channel], *, is_read: bool) -> bool:
    if is_number(word) or re.fullmatch(r"[A-Z]\d+", word):
        return False
    if len(word) > 1 or word == "%":
        return is_unit(word) or units.is_known(word)
    if any(units.is_label(c.unit or "") for c in channels) or not is_read:
        return is_unit(word) and word != "A"
    return any(_conversion(word, channel) for channel in channels)


def note_row_units(rows: pl.DataFrame, channels: Mapping[str, Channel], files: Mapping[int, File]) -> None:
    """Lists the units of each piece's good rows. Where a file has shown just one, that holds for rows without any."""
    for name, channel in channels.items():
        if (column := unit_column(name)) not in rows:
            if not any(name in file.facts.get("units", ()) for file in files.values()):
                continue
            rows = rows.with_columns(pl.lit(None, pl.String).alias(column))
        found = rows.group_by("_piece").agg(
            pl.col(column).drop_nulls().unique(maintain_order=True),
            has_bare=(pl.col(column).is_null() & pl.col(name).is_not_null()).any(),
        )
        for piece, stated, has_bare in found.iter_rows():
            report, seen = files[piece].report, files[piece].facts.get("units", {})
            if not (shown := list(dict.fromkeys([*seen.get(name, ()), *stated]))):
                continue
            files[piece].facts["units"] = seen | {name: shown[:20]}
            report.row_units |= {name: stated} if stated else {}
            if len(set(map(units.spelled, shown))) == 1:
                report.units.setdefault(name, shown[0])
            elif has_bare and name not in report.units and not channel.source_unit:
                files[piece].doubt(
                    f"It gives channel `{name}` in several units, and some rows in none. Those are taken to be in "
                    f"{channel.unit}. If that is wrong, mend the file, or reject them with `sensorlake review`."
                )
