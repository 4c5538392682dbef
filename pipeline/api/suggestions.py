"""The verb that proposes checks."""

from dataclasses import replace

from ..settings import FILE_NAME
from ..suggestions.results import Suggestions
from .project import Names, Time, Verbs


class SuggestionVerbs(Verbs):
    def suggest(
        self,
        dataset: str,
        *,
        channel: Names = None,
        start: Time | None = None,
        end: Time | None = None,
        write: bool = False,
        unmask: bool = False,
    ) -> Suggestions:
        """Studies the refined readings and their reviews, and proposes checks, each with why and what it would flag.

        `write` adds them to `sensorlake.yaml`, where what a person set is kept, and the next `run` applies them.
        The settings are read afresh for this. A `pii` channel is passed over, unless `unmask` asks for it.
        """
        from ..suggestions import marks
        from ..suggestions.settings_file import SettingsFile
        from ..suggestions.suggestion import suggestions

        file = SettingsFile(self._project.home / FILE_NAME)
        self._project.reload()
        opened = self._project.dataset(dataset)
        snapshot, scope = self._project.view(dataset, None, None, channel, start, end, unmask=unmask)
        found = suggestions(opened, snapshot, scope, marks.untouched(file, dataset, opened.settings))
        if write and marks.write(file, found):
            self._project.reload()
            return replace(found, written=True)
        return found
