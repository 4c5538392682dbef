"""The devices verbs."""

from .project import Project


class DeviceVerbs(Project):
    pass
