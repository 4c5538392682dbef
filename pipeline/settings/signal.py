"""The settings of fast sensors."""

from .fields import Section


class SignalSourceOptions(Section):
    pass


class SignalChannelOptions(Section):
    pass
