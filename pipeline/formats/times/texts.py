"""Times as they are written, to nanoseconds since 1970 on a clock without a zone."""

from collections.abc import Sequence

import polars as pl

from .zones import zone_named

NANOS = 10**9
DAY = 86_400 * NANOS
# What 64 bits of nanoseconds can hold, with room for any offset: 1678 to 2261.
YEARS = range(-9_214_560_000 * NANOS, 9_214_560_000 * NANOS)
_TEXTS_AT_A_TIME = 100_000
_SPREADSHEET_EPOCH = 25_569

_MONTH_NAMES = (
    "jan|ene|gen",
    "feb|fev|fév",
    "mar|mär|mrz|mrt|maa",
    "apr|avr|abr",
    "may|mai|mei|mag",
    "jun|juin|giu",
    "jul|juil|lug",
    "aug|aoû|aou|ago",
    "sep|set",
    "oct|okt|ott|out",
    "nov",
    "dec|dez|déc|dic",
)
_MONTHS = {name: number for number, names in enumerate(_MONTH_NAMES, 1) for name in names.split("|")}
_NAME = r"\p{L}{3,10}"
_CLOCK = (
    r"(?<hour>[0-9]{1,2})(?:[:h](?<minute>[0-9]{2})(?::(?<second>[0-9]{2})(?:[.,:](?<fraction>[0-9]+))?)?)?"
    r" ?(?<half>[AaPp](?:\.? ?[Mm]\.?)?\b\.?)?"
    r" ?(?<zone>[A-Za-z/_]*(?: ?[-+][0-9]{1,2}(?::?[0-9]{2})?)?)(?: ?\[.*\]| [A-Z]{3,4})?"
)
_DATE = (
    rf"(?:(?<year>[0-9]{{4}})[-/. ](?:(?<month>[0-9]{{1,2}}|{_NAME})[-/. ](?<day>[0-9]{{1,2}})|(?<doy>[0-9]{{3}}))"
    r"|(?<one>[0-9]{1,2})[-/.] ?(?<other>[0-9]{1,2})[-/.] ?(?<last>[0-9]{4}|[0-9]{2})"
    rf"|(?<named_day>[0-9]{{1,2}})\.?[-/ ]?(?<name>{_NAME})\.?[-/ ,]*(?<named_year>[0-9]{{4}}|[0-9]{{2}}))"
)
_CALENDAR_DIGITS = r"^\d{4}(?:0[1-9]|1[0-2])[0-3]\d(?:[0-2]\d(?:\d\d(?:\d\d(?:\d{3}|\.\d+)?)?)?)?(?:[.,]0+)?$"
# A sketch that prints each part as a number writes 9:0:5. In 09:00:5, a digit was lost.
_UNPADDED = (
    (r":\d\b", r"(^|[ T])((?:1?\d|2\d):(?:[1-5]?\d)):(\d)($| )", "$1$2:0$3$4"),
    (r":\d:", r"(^|[ T])(1?\d|2\d):(\d):(\d\d)", "$1$2:0$3:$4"),
)
# Other spellings, rewritten to one that the patterns above take. The first of each pair says when to try.
_REWRITES = (
    (r"[\s--[ ]]|  ", r"\s+", " "),
    ("年", r"^(\d{4})年(\d\d?)月(\d\d?)日", "$1-$2-$3"),
    (r"\)$", r"(GMT[-+]\d{4}) \(.*\)$", "$1"),
    *_UNPADDED,
    (r"^\p{L}", r"^(?i)(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ", ""),
    (r"^\p{L}", rf"^({_NAME})\.? (\d\d?) (\d\d?:\S+(?: [A-Z]+)?) (\d{{4}})$", "$2 $1 $4 $3"),
    (r"^\d\d?:", r"^(\d\d?:[\d:.]+(?: ?[AaPp][Mm])?),? (.+)$", "$2 $1"),
    (r"^\p{L}", rf"^({_NAME})\.? (\d\d?),? (\d{{4}})", "$2 $1 $3"),
    (r"^\d{10,12}[.,]0", r"^(\d{10}|\d{12})[.,]0+$", "$1"),
    (r"^\d{10}", r"^((?:1[89]|20|21)\d{6})(\d\d)$", "$1 $2:00"),
    (r"^\d{10}:", r"^(\d{8})(\d\d:)", "$1 $2"),
    (r"^\d{12}", r"^((?:1[89]|20|21)\d{6})(\d{4}|\d{6}(?:\.\d+)?)(Z?)$", "$1 $2$3"),
    (r"^\d{17}", r"^((?:1[89]|20|21)\d{6})(\d{6})(\d{3})$", "$1 $2.$3"),
    (r"^\d{8}", r"^(\d{4})(\d\d)(\d\d)($|[T _:-])", "$1-$2-$3$4"),
    (r"\d[T _-]\d{4}", r"^(\d{4}-\d\d-\d\d)[T _-](\d\d)(\d\d)(\d\d)", "$1 $2:$3:$4"),
    (r"\d[T _:-]\d{4}", r"^(\d{4}-\d\d-\d\d)[T _:-](\d\d)(\d\d)", "$1 $2:$3"),
    (r" \d\d?\.\d\d$", r"^(\d\d?\.\d\d?\.\d{4} \d\d?)\.(\d\d)$", "$1:$2"),
    (r"[T _]\d\d?[.-]\d\d[.-]", r"(\d)[T _](\d\d?)[.-](\d\d)[.-](\d\d)($|[.,Z ])", "$1 $2:$3:$4$5"),
)


def month_number(text: pl.Expr) -> pl.Expr:
    """From digits, or from a name in one of the larger European languages."""
    lower = text.str.to_lowercase()
    named = [lower.str.head(n).replace_strict(_MONTHS, default=None, return_dtype=pl.Int64) for n in (4, 3)]
    return pl.coalesce(text.cast(pl.Int64, strict=False), *named)


def day_of(
    year: pl.Expr, month: pl.Expr | None = None, day: pl.Expr | None = None, *, doy: pl.Expr | None = None
) -> pl.Expr:
    """The midnight of a day, or null if there is no such day. Years in two digits run from 1969 to 2068."""
    year = year + pl.when(year.is_between(0, 68)).then(2000).when(year.is_between(69, 99)).then(1900).otherwise(0)
    year = pl.when(year.is_between(1678, 2261)).then(year)
    if doy is not None:
        text, pattern = pl.format("{}-{}", year, doy), "%Y-%j"
    else:
        assert month is not None and day is not None
        text, pattern = pl.format("{}-{}-{}", year, month, day), "%Y-%m-%d"
    return text.str.to_date(pattern, strict=False).cast(pl.Int64) * DAY


def time_of_day(hour: pl.Expr, minute: pl.Expr, nanos: pl.Expr) -> pl.Expr:
    """24:00 is the next midnight. A leap second becomes the last microsecond of its minute, and so replaces nothing."""
    nanos = nanos.cast(pl.Int64, strict=False)
    is_usual = hour.is_between(0, 23) & minute.is_between(0, 59) & nanos.is_between(0, 60 * NANOS)
    is_midnight = (hour == 24) & (minute == 0) & (nanos == 0)
    seconds = pl.when(nanos == 60 * NANOS).then(60 * NANOS - 1000).otherwise(nanos)
    return pl.when(is_usual | is_midnight).then((hour * 60 + minute) * 60 * NANOS + seconds)


def _int(name: str) -> pl.Expr:
    return pl.col(name).cast(pl.Int64, strict=False)


def _nanos(fraction: pl.Expr, digits: int = 9) -> pl.Expr:
    return fraction.fill_null("").str.pad_end(digits, "0").str.head(digits).cast(pl.Int64, strict=False)


def _clock() -> pl.Expr:
    hour, half = _int("hour"), pl.col("half").str.head(1).str.to_lowercase()
    # "13:00 PM" can only mean one thing; "13:00 AM" means nothing.
    hour = (
        pl.when(half.is_null())
        .then(pl.when(pl.col("minute").is_not_null()).then(hour))
        .when(half == "p")
        .then(pl.when(hour > 0).then(hour % 12 + 12))
        .when(hour <= 12)
        .then(hour % 12)
    )
    nanos = _int("second").fill_null(0) * NANOS + _nanos(pl.col("fraction"))
    return pl.when(_int("hour") <= 24).then(time_of_day(hour, _int("minute").fill_null(0), nanos))


def _with_zones(parts: pl.DataFrame) -> pl.DataFrame:
    """Adds `has_zone_or_none`. An unknown abbreviation states no zone; anything else after a time spoils it."""
    named = {text: zone_named(text, of_a_row=True) for text in parts["zone"].drop_nulls().unique() if text}
    zone = pl.col("zone").replace_strict(named, default=None, return_dtype=pl.String)
    is_sound = zone.is_not_null() | pl.col("zone").fill_null("").str.contains("^(?:[A-Z]{2,5}|h|Uhr)?$")
    return parts.with_columns(zone=zone, has_zone_or_none=is_sound)


def _rewritten(texts: pl.Series, rewrites: Sequence[tuple[str, str, str]]) -> pl.Series:
    for sign, pattern, rewritten in rewrites:
        if texts.str.contains(sign).any():
            texts = texts.str.replace_all(pattern, rewritten)
    return texts


def in_half_of_day(wall: pl.Expr, halves: pl.Series) -> pl.Expr:
    """Moves times on a clock of twelve hours by an AM or PM that stands in a column of its own."""
    half, is_late = halves.str.head(1).str.to_lowercase(), wall % DAY >= DAY // 2
    return (
        pl.when(half == "p")
        .then(wall + pl.when(is_late).then(0).otherwise(DAY // 2))
        .when((half == "a") & (wall % DAY < DAY // 24 * 13))
        .then(wall - pl.when(is_late).then(DAY // 2).otherwise(0))
    )


def clock_of(texts: pl.Series) -> pl.DataFrame:
    """For each text `clock`, in nanoseconds since midnight, and the `zone` that it states."""
    known = texts.unique()
    plain = known.str.replace(r"^1899-12-3[01][ T]", "").str.replace(r"^(\d\d?)\.(\d\d)\.(\d\d)", "$1:$2:$3")
    plain = plain.str.replace(r"^(\d\d)(\d\d) ?(UTC|GMT|Z)$", "$1:$2 $3")
    parts = _with_zones(
        _rewritten(plain, _UNPADDED).str.replace_all(r"\s+", " ").str.extract_groups(f"^{_CLOCK}$").struct.unnest()
    )
    parsed = parts.select("zone", text=known, clock=pl.when("has_zone_or_none").then(_clock()))
    return texts.to_frame("text").join(parsed, on="text", how="left", maintain_order="left")


def parse_texts(texts: pl.Series, *, year_first: bool) -> pl.DataFrame:
    """For each `text`: its `wall` time and `zone`, or what a bare number is as `calendar` digits, `epoch` or `serial`.

    Where the day may be first or second, the text `is_open`, `wall` has the day first, and `swapped` the month.
    """
    slices = range(0, len(texts) or 1, _TEXTS_AT_A_TIME)
    return pl.concat(_parsed(texts.slice(at, _TEXTS_AT_A_TIME), year_first) for at in slices)


def _parsed(texts: pl.Series, year_first: bool) -> pl.DataFrame:
    nothing, is_number = pl.lit(None, pl.Int64), texts.str.contains(r"^[0-9]{5,}(?:[.,][0-9]*)?$")
    counts = {
        "epoch": _epoch() if texts.str.contains("^[0-9]{9}").any() else nothing,
        "serial": _serial() if texts.str.contains("^[0-9]{5}(?:[.,]|$)").any() else nothing,
    }
    # The patterns would take long to find out that these are no dates.
    if is_number.all() and not texts.str.contains(_CALENDAR_DIGITS).any():
        return texts.to_frame("text").with_columns(
            zone=pl.lit(None, pl.String), wall=nothing, swapped=nothing, is_open=False, calendar=nothing, **counts
        )
    plain = _rewritten(texts, _REWRITES)
    parts = _with_zones(plain.str.extract_groups(rf"^{_DATE}(?:(?:[T_:-]|,? (?:at |- )?){_CLOCK}|Z)?$").struct.unnest())
    one, other, last = _int("one"), _int("other"), _int("last")
    has_year_first = (pl.col("last").str.len_bytes() == 2) & year_first
    days = [nothing]
    for group, day in (
        ("day", day_of(_int("year"), month_number(pl.col("month")), _int("day"))),
        ("doy", day_of(_int("year"), doy=_int("doy"))),
        ("name", day_of(_int("named_year"), month_number(pl.col("name")), _int("named_day"))),
        ("one", pl.when(has_year_first).then(day_of(one, other, last)).otherwise(day_of(last, other, one))),
    ):
        days += [day] if parts[group].count() else []
    parts = parts.with_columns(
        text=texts, clock=pl.when(pl.col("hour").is_null()).then(0).when("has_zone_or_none").then(_clock())
    )
    wall = pl.coalesce(days) + pl.col("clock")
    return parts.select(
        "text",
        "zone",
        wall=pl.when(~is_number).then(wall),
        swapped=day_of(last, one, other) + pl.col("clock") if parts["one"].count() else nothing,
        is_open=one.is_not_null() & ~has_year_first,
        calendar=pl.when(is_number).then(wall),
        **counts,
    )


def _digits(pattern: str, group: int) -> pl.Expr:
    return pl.col("text").str.extract(pattern + r"(?:[.,]([0-9]*))?$", group)


def _serial() -> pl.Expr:
    """Days since 1900, as spreadsheets count them. What lies within the last digit of a whole second is that second."""
    days, fraction = _digits("^([2-7][0-9]{4})", 1), _digits("^([2-7][0-9]{4})", 2).fill_null("")
    seconds = ("0." + fraction + "0").cast(pl.Float64, strict=False) * 86_400
    doubt = 43_200 / pl.lit(10.0).pow(fraction.str.len_bytes())
    minutes = (seconds / 60).round() * 60
    rounded = (
        pl.when((seconds - minutes).abs() <= pl.min_horizontal(doubt, 5))
        .then(minutes)
        .when((seconds - seconds.round()).abs() <= doubt)
        .then(seconds.round())
        .otherwise(seconds)
    )
    return (days.cast(pl.Int64) - _SPREADSHEET_EPOCH) * DAY + (rounded * 1000).round().cast(pl.Int64) * 10**6


def _epoch() -> pl.Expr:
    """Seconds, or their thousandths, millionths or billionths: whichever gives a time between 1973 and 2128."""
    whole, fraction = _digits("^([0-9]{9,19})", 1).cast(pl.Int64, strict=False), _digits("^([0-9]{9,19})", 2)
    return pl.coalesce(
        pl.when(whole.is_between(10**17 // 10**n, 5 * 10**18 // 10**n)).then(whole) * 10**n
        + (_nanos(fraction, n) if n else 0)
        for n in (9, 6, 3, 0)
    )
