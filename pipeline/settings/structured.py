"""A source's settings for messages and nested documents."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from .fields import Section, Words, listed


def _spelled(values: Any) -> Any:
    return [str(value).lower() if isinstance(value, bool) else value for value in listed(values)]


class StructuredOptions(Section):
    records: str | None = Field(None, description="The dotted path of the list of records in a JSON document.")
    where: dict[str, Annotated[Words, BeforeValidator(_spelled)]] = Field(
        {}, description="Only records with this value, or one of these, at each path. The others are rejected."
    )
    counter: str | None = Field(
        None, description="The path of a frame counter. A record that repeats its device's last frame is rejected."
    )
