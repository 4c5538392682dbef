"""Who is alerted, and in what words. An address is a credential: it is never stored, shown or logged."""

import hashlib
import json
import logging
import os
import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ..model.errors import SensorlakeError
from ..model.wording import counted
from .finding import Finding, gist
from .status import LISTED, by_kind

ALERTS, WEBHOOK = "SENSORLAKE_ALERTS", "SENSORLAKE_WEBHOOK_URL"


@dataclass(frozen=True)
class News:
    """What a recipient hasn't been told of a dataset. `alarms` has all that needs a person, `new` or not."""

    project: str
    dataset: str | None
    alarms: list[Finding]
    new: list[Finding]
    over: list[str]

    @property
    def headline(self) -> str:
        state = "needs a person" if self.new else "still needs a person" if self.alarms else "is well again"
        return f"{'/'.join(filter(None, (self.project, self.dataset)))} {state}"

    def text(self, before_command: str) -> str:
        lines = [f"{self.headline}."]
        for alike in by_kind(self.new):
            lines += [before_command.join(filter(None, (each.text, each.command))) for each in alike[:LISTED]]
            if rest := alike[LISTED:]:
                names = (" ".join(filter(None, (each.sid, each.channel))) or gist(each) for each in rest)
                lines.append(f"{len(rest):,} more of this kind: {', '.join(dict.fromkeys(names))}.")
        total = [f"In all, {counted(len(self.alarms), 'thing needs', 'things need')} a person."] * bool(self.alarms)
        return "\n".join([*lines, *self.over, *total])


@dataclass(frozen=True)
class Recipient:
    """`place` says where its address was given."""

    place: str
    url: str = field(repr=False)

    @cached_property
    def key(self) -> str:
        """Names it in the lake, by a hash that is slow enough to keep a password."""
        return hashlib.scrypt(self.url.encode(), salt=b"sensorlake alerts", n=2**13, r=8, p=1, dklen=8).hex()

    @property
    def takes_one_dataset(self) -> bool:
        return self.place == WEBHOOK

    def send(self, news: list[News]) -> None:
        """As one message. Raises a `SensorlakeError` if it was not taken."""
        if self.place == WEBHOOK:
            (each,) = news
            event, kinds = "alarm" if each.alarms else "recovered", sorted({alarm.kind for alarm in each.alarms})
            post(each.text(" "), event=event, project=each.project, dataset=each.dataset, kinds=kinds)
            return
        # Importing it and its services takes longer than many a run.
        import apprise

        logging.getLogger("apprise").propagate = False
        if (service := apprise.Apprise.instantiate(self.url)) is None:
            raise SensorlakeError(f"{self.place} is no Apprise URL. Write it like mailtos://user:password@example.org.")
        service.overflow_mode = apprise.OverflowMode.SPLIT
        is_taken = apprise.Apprise(service).notify(
            "\n\n".join(each.text("\n    ") for each in news),
            f"sensorlake: {'; '.join(each.headline for each in news)}",
            apprise.NotifyType.WARNING if any(each.alarms for each in news) else apprise.NotifyType.SUCCESS,
            apprise.NotifyFormat.TEXT,
        )
        if not is_taken:
            raise SensorlakeError(f"{self.place} took no alert. To see why, try it with `apprise -vv -b test URL`.")


def recipients() -> list[Recipient]:
    urls = re.split(r"[\s,]+(?=[\w+-]+://)", os.environ.get(ALERTS, "").strip(", \t\n"))
    found = [Recipient(f"Address {n} in {ALERTS}", url) for n, url in enumerate(dict.fromkeys(urls), 1) if url]
    return [*found, Recipient(WEBHOOK, url)] if (url := os.environ.get(WEBHOOK)) else found


def post(text: str, **facts: Any) -> None:
    """Sends JSON to the user's webhook, if there is one. Chat services show its `text`."""
    if not (url := os.environ.get(WEBHOOK)):
        return
    if not url.startswith(("http://", "https://")):
        raise SensorlakeError(f"{WEBHOOK} is no web address. It must start with https:// or http://.")
    from http.client import HTTPException
    from urllib.request import Request, urlopen

    body = json.dumps({"text": f"sensorlake: {text}", **facts}).encode()
    try:
        urlopen(Request(url, body, {"Content-Type": "application/json"}), timeout=10).close()
    except (OSError, ValueError, HTTPException) as error:
        # The error's own words may quote the address.
        cause = getattr(error, "code", None) or type(getattr(error, "reason", error)).__name__
        raise SensorlakeError(f"The webhook in {WEBHOOK} took no alert ({cause}). Check the address.") from None
