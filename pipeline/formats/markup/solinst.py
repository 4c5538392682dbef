"""Solinst's own XML files, which end in .xle."""

from xml.etree import ElementTree

import polars as pl

from ..model.errors import UnreadableError
from .cells import apart
from .limits import DOCUMENT_BYTES, UNFINISHED, check_bytes, check_table
from .table import Table


def is_xle(start: str) -> bool:
    return start.lstrip().startswith("<") and "<Body_xle>" in start[:200]


def decode(text: str) -> Table:
    check_bytes(len(text), DOCUMENT_BYTES // 4, "it is one XML document of")
    if "<!DOCTYPE" in text:
        raise UnreadableError("its XML defines entities, which no logger does. Export it as CSV.")
    try:
        root = ElementTree.fromstring(text[text.index("<Body_xle>") :])
    except ElementTree.ParseError as error:
        raise UnreadableError(f"the XML is cut short or damaged ({error}). {UNFINISHED}") from None
    logs, channels = root.findall("Data/Log"), [node for node in root if node.find("Identification") is not None]
    check_table(len(logs), len(channels))
    columns, units = {"time": [_time(log) for log in logs]}, {}
    for channel in channels:
        tag, name = channel.tag.partition("_")[0].lower(), _text(channel, "Identification")
        name = name if name and name not in columns else f"{name}_{tag}"
        cells = (next((cell.text for cell in log if cell.tag.lower() == tag), None) or "" for log in logs)
        # The software writes the decimal sign of the computer that it runs on.
        columns[name], units[name] = [cell.replace(",", ".") for cell in cells], _text(channel, "Unit")
    about = {"serial": _text(root, "Instrument_info/Serial_number")}
    about["station"] = _text(root, "Instrument_info_data_header/Location")
    return Table(
        apart(pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String))),
        {name: unit for name, unit in units.items() if unit},
        time=("time",),
        meta={key: value for key, value in about.items() if value},
        preamble=text.partition("<Data>")[0],
        format="Solinst XML",
    )


def _time(log: ElementTree.Element) -> str:
    return f"{_text(log, 'Date').replace('/', '-')} {_text(log, 'Time')}.{_text(log, 'ms').zfill(3)}"


def _text(node: ElementTree.Element, path: str) -> str:
    return (node.findtext(path) or "").strip()
