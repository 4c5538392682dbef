"""A source's settings for nested and binary formats."""

from .fields import Section


class StructuredOptions(Section):
    pass
