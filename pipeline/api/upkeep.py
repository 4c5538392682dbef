"""The upkeep verbs."""

from .project import Project


class UpkeepVerbs(Project):
    pass
