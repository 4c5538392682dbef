"""The colours and symbols that all charts share. They stay apart under the common kinds of colour blindness."""

from ...model.flags import Flag

INK, MUTED, GRID, RAW, REFINED = "#1c2733", "#66737f", "#e6eaee", "#7d8a97", "#13715f"
FLAG_COLOURS = {Flag.SUSPECT.value: "#f0a91e", Flag.FAIL.value: "#d6382f"}
# By kind of event: the name of its lane, and its colour.
EVENTS = {
    "gap": ("gap", "#2c3845"),
    "amended": ("amended", "#2f7de1"),
    "held": ("held", "#b58ae8"),
    "review": ("reviews", "#8a5a2b"),
    "state": ("device state", "#0f97a8"),
}
# A symbol per check, by its place among the channel's checks: matplotlib's name, then plotly's.
SYMBOLS = (
    ("o", "circle"),
    ("^", "triangle-up"),
    ("D", "diamond"),
    ("s", "square"),
    ("v", "triangle-down"),
    ("X", "x"),
    ("P", "cross"),
    ("*", "star"),
    ("p", "pentagon"),
    ("<", "triangle-left"),
    (">", "triangle-right"),
)
_SIGNS = {"degC": "°C", "degF": "°F", "percent": "%", "degree": "°", "1": ""}


def unit_sign(unit: str | None) -> str:
    """A unit as people write it on an axis."""
    return _SIGNS.get(unit or "", unit or "").strip("{}").replace("^2", "²").replace("^3", "³")
