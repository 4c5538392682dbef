"""The publishing verbs."""

from .project import Project


class PublishingVerbs(Project):
    pass
