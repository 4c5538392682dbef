"""Which sources a delivered file belongs to."""

from ..settings import DatasetSettings
from ..store.inbox import glob_pattern


def sources_of(settings: DatasetSettings, path: str) -> list[int]:
    """The positions of the sources that match a path, whether or not the file is still there."""
    return [
        number
        for number, source in enumerate(settings.sources)
        if glob_pattern(source.path).fullmatch(path)
        and not any(glob_pattern(other).fullmatch(path) for other in source.exclude)
    ]
