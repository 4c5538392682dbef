"""Telling each recipient of each alarm once, and again when it is over. `run` and Dagster both do it here."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ..ledger.dataset import Dataset
from ..model.errors import SensorlakeError, SettingsError, StoreError
from ..settings import FILE_NAME
from ..store import LocalStore, Store
from .finding import Finding, finding_id, gist
from .recipients import News, Recipient, recipients
from .status import current
from .stoppages import damaged
from .told import Mention, Told


@dataclass(frozen=True)
class _Subject:
    """Something that has findings, and the folder for what has been told of them."""

    project: str
    dataset: str | None
    store: Store
    prefix: str
    look: Callable[[], list[Finding]]


@dataclass(frozen=True)
class _Due:
    news: News
    told: Told
    after: dict[str, Mention]


def alert(home: Path, datasets: list[Dataset]) -> list[str]:
    """Sends what is new in a project's datasets. Gives what went wrong, which the next call tries again."""
    return _tell(lambda: [_at_home(home, home.name), *(one for each in datasets for one in _subjects(home, each))])


@contextmanager
def alerting_of_settings(home: Path) -> Iterator[None]:
    """Tells of it if the block can't open the project, since nothing else can be done then."""
    try:
        yield
    except SettingsError as error:
        found = Finding("settings", f"No run can start: {error}", None, True, finding_id("settings", str(error)))
        if (home / FILE_NAME).is_file():
            _tell(lambda: [_at_home(home, home.resolve().name, None, found)])
        raise


def _subjects(home: Path, dataset: Dataset) -> list[_Subject]:
    def look() -> list[Finding]:
        try:
            return current(dataset)[1]
        except SensorlakeError as error:
            return [damaged(dataset.name, error)]

    prefix = f"{dataset.ledger.prefix}/alerts"
    try:
        dataset.store.replace(f"{prefix}/probe", b"\n")
    except StoreError as error:
        found = Finding("failed", f"The lake can't be written: {error}", alarm=True)
        return [_at_home(home, dataset.project, dataset.name, found)]
    return [
        _at_home(home, dataset.project, dataset.name),
        _Subject(dataset.project, dataset.name, dataset.store, prefix, look),
    ]


def _at_home(home: Path, project: str, dataset: str | None = None, *found: Finding) -> _Subject:
    """What keeps us from the lake is remembered beside the settings."""
    prefix = f".sensorlake/alerts/{f'datasets/{dataset}' if dataset else 'settings'}"
    return _Subject(project, dataset, LocalStore(home), prefix, partial(list, found))


def _tell(subjects: Callable[[], list[_Subject]]) -> list[str]:
    if not (everybody := recipients()):
        return []
    due, problems = {recipient: list[_Due]() for recipient in everybody}, []
    for subject in subjects():
        try:
            known = {recipient: Told(subject.store, f"{subject.prefix}/{recipient.key}") for recipient in everybody}
            found = subject.look()
        except Exception as error:
            problems.append(f"No alert could be made for {subject.dataset or subject.project}: {error}")
            continue
        for recipient, told in known.items():
            due[recipient] += _due(subject, told, found)
    for recipient, its in due.items():
        for together in [[each] for each in its] if recipient.takes_one_dataset else [its]:
            problems += _send(recipient, together)
    return list(dict.fromkeys(problems))


def _due(subject: _Subject, told: Told, found: list[Finding]) -> Iterator[_Due]:
    alarms, before = [each for each in found if each.alarm], told.mentions
    after = {each.id: Mention(kind=each.kind, sid=each.sid, gist=gist(each)) for each in alarms}
    # A lake that can't be read hides its other findings, and doesn't end them.
    if [each.kind for each in found] == ["damaged"]:
        after = {name: mention for name, mention in before.items() if mention["kind"] != "damaged"} | after
    acknowledged = {each.id: f"Acknowledged by {each.acknowledged}" for each in found if each.acknowledged}
    silent = {each.sid for each in found if each.kind == "gap"}
    over = [
        f"{acknowledged[name]} ({mention['gist']})." if name in acknowledged else f"Over: {mention['gist']}."
        for name, mention in before.items()
        # Nor is a lag over that has turned into a gap.
        if name not in after and not (mention["kind"] == "lag" and mention["sid"] in silent)
    ]
    if after.keys() != before.keys():
        new = [each for each in alarms if each.id not in before]
        yield _Due(News(subject.project, subject.dataset, alarms, new, over), told, after)


def _send(recipient: Recipient, due: list[_Due]) -> list[str]:
    ours, is_taken = [each for each in due if _claims(each.told)], False
    try:
        if ours:
            recipient.send([each.news for each in ours])
        is_taken = True
    except Exception as error:
        # Another library's error may quote the address.
        cause = str(error) if isinstance(error, SensorlakeError) else f"{recipient.place}: {type(error).__name__}."
        return [f"{cause} The alert will be tried again."]
    finally:
        for each in ours:
            with suppress(StoreError):
                each.told.settle(each.after if is_taken else each.told.mentions)
    return []


def _claims(told: Told) -> bool:
    """Where nothing can be written down, it is better told twice than never."""
    try:
        return told.claim()
    except StoreError:
        return True
