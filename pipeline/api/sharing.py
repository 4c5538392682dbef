"""The sharing verbs."""

from .project import Project


class SharingVerbs(Project):
    pass
