"""`sensorlake.yaml` as frozen, validated values."""

from .channel import Channel
from .dataset import DatasetSettings
from .project import FILE_NAME, Problem, ProjectSettings, load
from .source import Source

__all__ = ["FILE_NAME", "Channel", "DatasetSettings", "Problem", "ProjectSettings", "Source", "load"]
