"""The USGS's codes for what is measured, which name the columns in each of its formats."""

_INSTANTANEOUS = ("", "00000", "00011")
# The commonest, for the files that don't describe them.
PARAMETERS = {
    "00010": "Temperature, water",
    "00020": "Temperature, air",
    "00045": "Precipitation, total",
    "00060": "Discharge",
    "00065": "Gage height",
    "00095": "Specific conductance",
    "00300": "Dissolved oxygen",
    "00400": "pH",
    "63680": "Turbidity",
    "72019": "Depth to water level",
}


def column_name(parameter: str, statistic: str | None) -> str:
    """Such as `00060`, or `00060_00003` for its daily mean."""
    return parameter if (statistic or "") in _INSTANTANEOUS else f"{parameter}_{statistic}"
