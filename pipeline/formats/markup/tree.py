"""Parsing XML that may be hostile."""

import re
from xml.etree.ElementTree import Element, ParseError, fromstring

from ...model.errors import UnreadableError
from ..limits import DOCUMENT_BYTES, NAME_CHARACTERS, UNFINISHED, check_bytes


def parsed(text: str) -> Element:
    """The tree, with no namespaces in its tags. Nothing is expanded or fetched: a document type is refused."""
    check_bytes(len(text), DOCUMENT_BYTES // 4, "it is one XML document of")
    if "<!DOCTYPE" in text:
        raise UnreadableError("its XML defines entities, which no logger does. Export it as CSV.")
    # The parser copies a namespace into every tag.
    if re.search(
        rf"""xmlns[^\s=]{{0,{NAME_CHARACTERS}}}\s*=\s*(?:"[^"]{{{NAME_CHARACTERS}}}|'[^']{{{NAME_CHARACTERS}}})""", text
    ):
        raise UnreadableError(f"its XML has a namespace of over {NAME_CHARACTERS:,} characters. Export it as CSV.")
    try:
        # A declaration says nothing that is needed of decoded text, and loggers get it wrong.
        root = fromstring(re.sub(r"^<\?xml[^>]*>", "", text.strip("\0 \t\r\n")))
    except (ParseError, ValueError) as error:
        raise UnreadableError(f"the XML is cut short or damaged ({error}). {UNFINISHED}") from None
    for node in root.iter():
        node.tag = node.tag.rpartition("}")[2]
    return root


def text_at(node: Element, *paths: str) -> str:
    """The first text that one of these paths has."""
    return next(filter(None, ((node.findtext(path) or "").strip() for path in paths)), "")


def attribute(node: Element | None, name: str) -> str:
    """In whichever namespace."""
    pairs = () if node is None else node.items()
    return next((value.strip() for key, value in pairs if key.rpartition("}")[2] == name), "")
