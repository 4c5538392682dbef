"""The service verbs."""

from .project import Project


class ServiceVerbs(Project):
    pass
