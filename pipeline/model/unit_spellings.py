"""Units as loggers and agencies spell them, rewritten as pint reads them."""

import re
from functools import cache

_DEGREES = r"(deg(rees?)?|grade?n?|[°º˚*ø])[ _.]*"
# Spellings that pint doesn't know, or knows as something else: C is its coulomb, RH its ronnahenry, cb its centibarn.
_SPELLINGS = {
    rf"({_DEGREES}|o)?c(elsius)?|℃|cel": "degC",
    rf"({_DEGREES}|o)?f(ahrenheit)?|℉": "degF",
    rf"{_DEGREES}k(elvin)?|kelvin": "K",
    rf"(delta[ _]?|Δ)({_DEGREES})?c(elsius)?": "delta_degC",
    rf"(delta[ _]?|Δ)({_DEGREES})?f(ahrenheit)?": "delta_degF",
    r"%( ?rh| ?r\.?f\.?| ?sat(uration)?| ?vol| ?el)?|(rh|vol\.?) ?%|rh|pct|percents?|prozent|procent(en)?": "percent",
    r"‰|per ?mill?e?|o/oo|ppth": "permille",
    r"ppmv?": "ppm",
    r"ppbv?": "ppb",
    r"ppt": "ppt",
    rf"{_DEGREES}(t|true|n|north|e|east)?|angular[ _]degrees?": "degree",
    rf"{_DEGREES}(clockwise )?from (true )?north": "degree",
    r"(?-i:mb|mB|Mb)|mbars?|millibars?": "mbar",
    r"bars?": "bar",
    r"cb|cbars?|centibars?": "cbar",
    r"dbars?|decibars?": "dbar",
    r"(?-i:DB)": "db",
    r"(?-i:pa|PA)|pascals?": "Pa",
    r"hpa|hectopascals?": "hPa",
    r"kpa": "kPa",
    r"psi": "psi",
    r"in(ch(es)?)?[ _]?(of )?hg": "inHg",
    r"mm ?hg": "mmHg",
    r"m ?(?-i:H2O|WS|WC|wc)|met(er|re)s? (of )?(water|h2o)": "mH2O",
    r"(ft|feet) ?(of )?(water|h2o)": "ftH2O",
    r"in(ch(es)?)? ?(of )?(water|h2o)": "inH2O",
    r"volts?|vdc|vac": "V",
    r"millivolts?|mv(olts?)?": "mV",
    r"amps?|amperes?": "A",
    r"milliamps?|ma": "mA",
    r"kw": "kW",
    r"kwh": "kWh",
    r"ohms?": "ohm",
    r"kohms?": "kohm",
    r"met(er|re)s?": "m",
    r"kilomet(er|re)s?|km": "km",
    r"centimet(er|re)s?|cm": "cm",
    r"millimet(er|re)s?|(?-i:MM)": "mm",
    r"f(ee|oo)t|(?-i:FT|Ft)": "ft",
    r"inch(es)?|(?-i:IN|In)": "inch",
    r"nmi|nautical[ _]miles?|(?-i:NM)": "nmi",
    r"ac(re)?[- ]?f(ee|oo)?t": "acre_foot",
    r"sec(onds?|s)?": "s",
    r"msec": "msec",
    r"min(ute)?s?": "min",
    r"(?-i:HRS?|Hrs?)|hours?|uur|uren": "hour",
    r"(m|met(er|re)s?) ?(/| per ) ?(s|sec|second)|m[ .]?s\^?-1|mps": "m/s",
    r"w(atts?)? ?(/ ?m(eter)?(\^?2|²)|[ .]?m\^?-2)": "W/m^2",
    r"(?-i:W/mK)": "W/(m K)",
    r"ly|langleys?": "langley",
    r"lux": "lux",
    r"cfs|cubic f(ee|oo)t per second": "ft^3/s",
    r"cfm": "ft^3/min",
    r"cumecs?|cubic met(er|re)s? per second": "m^3/s",
    r"gpm": "gallon/min",
    r"mgd": "Mgal/day",
    r"lpm": "L/min",
    r"(?-i:kts?|KTS?|Kts?)|knots?": "knot",
    r"mph": "mile/hour",
    r"kph|kmp?h|km/hr": "km/h",
    r"hz": "Hz",
    r"rpm|(r|rev|(?-i:U))/min": "rpm",
    r"revs?": "turn",
    r"(?-i:MG)": "mg",
    r"(?-i:UG)": "ug",
    r"(?-i:KG|Kg)": "kg",
    r"(?-i:mt|MT)|tonnes?": "tonne",
    r"mg/l|milligrams per lit(er|re)": "mg/L",
    r"ml/l": "mL/L",
    r"([uµμ]s|microsiemens|[uµμ]mhos?) ?(/| per ) ?c(m|entimeter)": "uS/cm",
    r"ms/cm": "mS/cm",
    r"(?-i:MS/[mM])": "mS/m",
    r"(u|µ|μ|micro)(mol(e?s)?|e(insteins?)?)(/m\^?2/s|/s/m\^?2| m\^?-2 s\^?-1)": "umol/m^2/s",
    r"ohm[- ]cm": "ohm*cm",
    r"(?-i:dbm|DBM)": "dBm",
    r"(?-i:dB) ?\(?a\)?": "dBA",
    r"(?-i:dB) ?\(?c\)?": "dBC",
    r"ntus?": "NTU",
    r"fnus?": "FNU",
    r"rfus?": "RFU",
    r"psu|pss(-?78)?": "psu",
    r"ph( units)?": "pH",
    r"unitless|none|dimensionless|fraction": "1",
    r"counts?|cts": "count",
}
# The other unit of a conversion decides between these meanings. If it can't, only a standard symbol has one: the first.
_MEANINGS = {
    "g": ("g", "g_0"),
    "mg": ("mg", "0.001 g_0"),
    "G": ("G", "g_0"),
    "ms": ("ms", "m/s"),
    "MS": ("mS", "ms"),
    "S": ("S", "s"),
    "H": ("H", "hour"),
    "M": ("m", "molar"),
    "a": ("a", "A"),
    "Mm": ("mm", "Mm"),
    "MB": ("MB", "mbar"),
    "db": ("dbar", "dB"),
    "nm": ("nm", "nmi"),
    "Nm": ("N*m", "nmi"),
    "mil": ("thou", "mil"),
    "cms": ("m^3/s", "cm/s"),
}
_PRESSURE = r"(?i:(psi|m?bar|[hkm]?pa|inhg|mmhg)[ _]?\(?(a|abs|absolute|g|gauge|gage|d|diff|differential)\)?)"
_REFERENCES = {"a": "absolute", "g": "gauge", "d": "differential"}
_SHARES = {r"tenths( of( an?)?)?|1/10": "0.1", r"hundredths( of( an?)?)?|1/100": "0.01", r"(10'?s|tens)( of)?": "10"}
_SCALED = r"(0\.0{0,8}[1-9]\d*|10{1,9}(?= )|[1-9](?:\.\d+)?e[-+]?[0-2]?\d)(?![\d.])[ *]*(.*)"
_SIGNS = {ord("µ"): "u", ord("μ"): "u", ord("²"): "^2", ord("³"): "^3", ord("·"): " "}


@cache
def spelled(unit: str) -> str:
    """The unit as pint would have it written, but for a scale before it or a pressure's reference after it."""
    text = _bare(unit)
    if name := _listed(text):
        return name
    if pressure := re.fullmatch(_PRESSURE, text):
        return spelled(pressure[1]) + pressure[2][0].lower()
    scale, rest = scale_of(text)
    if scale:
        return f"{scale} {spelled(rest)}" if rest else scale
    return _compound(literal(text))


def literal(unit: str) -> str:
    """The unit with its signs and powers in ASCII, and its symbols as they stand."""
    text = _bare(unit).translate(_SIGNS).replace("⁻¹", "^-1").replace("⁻^", "^-")
    return re.sub(r"(?<=[A-Za-z])(-?\d)\b", r"^\1", text)


def meanings(unit: str) -> tuple[str, ...]:
    """Each unit that people mean by this spelling."""
    return _MEANINGS.get(spelled(unit), (spelled(unit),))


def scale_of(text: str) -> tuple[str | None, str]:
    """The number that a unit starts with, as in `0.1 mm` or `1e-3`, and the rest."""
    scaled = re.sub(r"^10(?:\^|\*\*)(?=[-+]?\d)|^1E(?=[-+]?\d)", "1e", text)
    for words, number in _SHARES.items():
        scaled = re.sub(rf"(?i)^(?:{words}) ", f"{number} ", scaled)
    if not (found := re.fullmatch(_SCALED, scaled)):
        return None, text
    # In a header, `(0.5 metres)` is where a probe sits, and `(10 minutes)` how long it averages.
    if re.fullmatch(r"(?i)(centi)?met(er|re)s?" if float(found[1]) < 1 else r"(?i)(?!deg)[a-z]{5,}", found[2]):
        return None, text
    return found[1], found[2]


def reference_of(name: str) -> tuple[str | None, str]:
    """What a pressure is measured against, if its spelled unit says so as `psig` does, and the plain unit."""
    found = re.fullmatch(_PRESSURE, name)
    return (_REFERENCES[found[2][0].lower()], found[1]) if found else (None, name)


def _bare(unit: str) -> str:
    text = unit.strip()
    return text[1:-1].strip() if text[:1] + text[-1:] == "[]" else text


def _listed(text: str) -> str | None:
    return next((name for pattern, name in _SPELLINGS.items() if re.fullmatch(pattern, text, re.IGNORECASE)), None)


def _compound(text: str) -> str:
    """Each part between slashes is spelled by itself, and all that follows a slash divides: `m^2s` in `umol/m^2s`."""
    # In capitals throughout, ML and MW may be milli or mega, and stay unknown.
    if "/" not in text or "(" in text or (text.isupper() and text.startswith(("ML", "MW"))):
        return text
    first, *others = (part.strip() for part in text.split("/"))
    # Coulombs and farads are measured per mass or length, and degrees per time.
    if first not in ("C", "F") or _part(others[0]) in ("s", "min", "h", "hr", "hour", "d", "day"):
        first = _part(first)
    return "/".join([first, *map(_divisor, others)])


def _divisor(text: str) -> str:
    factors = re.split(r"[ .]+|(?<=[a-z][23])(?=[A-Za-z])|(?<=\^\d)(?=[A-Za-z])", text)
    if len(factors) == 1 or _listed(text) or re.search(r"[-*]|\b(per|sq|square|cubic|squared|cubed)\b", text):
        return _part(text)
    return f"({' '.join(_part(literal(factor)) for factor in factors)})"


def _part(text: str) -> str:
    base, sign, power = text.partition("^")
    name = "m" if base == "M" and power else _listed(base)
    return name + sign + power if name and "/" not in name else text
