"""Solinst's own XML files, which end in .xle."""

from xml.etree.ElementTree import Element

import polars as pl

from ..cells import apart
from ..limits import check_table
from ..table import Table
from .tree import parsed, text_at


def is_xle(start: str) -> bool:
    return "<Body_xle>" in start[:200]


def decode(text: str) -> Table:
    root = parsed(text)
    logs, channels = root.findall("Data/Log"), [node for node in root if node.find("Identification") is not None]
    check_table(len(logs), len(channels))
    columns, units = {"time": [_time(log) for log in logs]}, {}
    for channel in channels:
        tag, name = channel.tag.partition("_")[0].lower(), text_at(channel, "Identification")
        name = name if name and name not in columns else f"{name}_{tag}"
        cells = (next((cell.text for cell in log if cell.tag.lower() == tag), None) or "" for log in logs)
        # The software writes the decimal sign of the computer that it runs on.
        columns[name], units[name] = [cell.replace(",", ".") for cell in cells], text_at(channel, "Unit")
    about = {"serial": text_at(root, "Instrument_info/Serial_number")}
    about["station"] = text_at(root, "Instrument_info_data_header/Location")
    return Table(
        apart(pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String))),
        {name: unit for name, unit in units.items() if unit},
        time=("time",),
        meta={key: value for key, value in about.items() if value},
        preamble=text.partition("<Data>")[0],
        format="Solinst XML",
    )


def _time(log: Element) -> str:
    return f"{text_at(log, 'Date').replace('/', '-')} {text_at(log, 'Time')}.{text_at(log, 'ms').zfill(3)}"
