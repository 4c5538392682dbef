"""Requests to one S3 bucket. The lake and the inbox share them, and the wording of their failures."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any, TypeVar

from ..model.errors import MissingError, SettingsError, StoreError, TakenError
from ..model.time import micros
from .base import Entry

SCHEME = "s3://"
_T = TypeVar("_T")
_LOG = logging.getLogger(__name__)
_PAUSES = (0.05, 0.2, 1, 3)
# A 409 says only that another write to this key is under way. Asking again tells who won.
_CONFLICTS = ("ConditionalRequestConflict", "OperationAborted")
_KEYS = "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, and run again."
_REMEDIES = {
    "NoSuchBucket": "Create the bucket, or mend its name in sensorlake.yaml.",
    "AccessDenied": "Allow these credentials to list, get, put and delete there, and run again.",
    "InvalidObjectState": "Restore it from its archive class, and run again.",
    "InvalidAccessKeyId": _KEYS,
    "SignatureDoesNotMatch": _KEYS,
    "NoCredentialsError": _KEYS,
    "PartialCredentialsError": _KEYS,
    "ProfileNotFound": _KEYS,
    "EndpointConnectionError": "Check the network and AWS_ENDPOINT_URL, and run again; nothing is lost.",
    "AccessControlListNotSupported": "Remove `acl` from sensorlake.yaml, and give access by a bucket policy.",
    "NotImplemented": "The lake needs a server that takes `If-None-Match`, and an `acl` if one is set.",
}


class DeniedError(StoreError):
    """The credentials are good, but not for this key, or it is archived."""


@dataclass(frozen=True, slots=True)
class Version:
    """A listed object, with the tag that tells it from others that had its key."""

    entry: Entry
    etag: str


def locate(url: str) -> tuple[str, str]:
    """The bucket and the key of an s3:// address."""
    name, _, key = url.removeprefix(SCHEME).partition("/")
    if not name or any(wildcard in name for wildcard in "*?["):
        raise SettingsError(f"`{url}` names no bucket. Write it like s3://bucket/prefix.")
    return name, key


class Bucket:
    """Keys, region and endpoint come from the usual AWS settings. Every failure is a `StoreError`."""

    def __init__(self, name: str) -> None:
        self.name = name

    def get(self, key: str, start: int = 0, end: int | None = None, etag: str | None = None) -> bytes:
        """With `etag`, an object that has been replaced since raises `TakenError`."""
        from fsspec.asyn import sync

        if end is not None and end <= start:
            return b""
        options = {"Range": f"bytes={start}-{'' if end is None else end - 1}"} if start or end else {}

        def whole() -> bytes:
            reply = self._call("get_object", Key=key, **options, **({"IfMatch": etag} if etag else {}))
            return bytes(sync(self._files.loop, reply["Body"].read))

        try:
            with self._failures(key, "read"):
                # s3fs tries a request again by itself, but not a body that breaks off.
                return self._patiently(key, _breaks_off, whole)
        except StoreError as error:
            if _code(error.__cause__) == "InvalidRange":
                return b""
            raise

    def put(self, key: str, data: bytes, *, only_if_free: bool, acl: str | None = None) -> None:
        """One request whatever the size, since a write in parts may lose its condition."""
        options = ({"IfNoneMatch": "*"} if only_if_free else {}) | ({"ACL": acl} if acl else {})
        request = partial(self._call, "put_object", Key=key, Body=data, **options)
        with self._failures(key, "written"):
            self._patiently(key, lambda error: _code(error) in _CONFLICTS, request)

    def upload(self, key: str, path: Path, acl: str | None = None) -> None:
        """In parts if the file is large. It shows only once it is whole."""
        with self._failures(key, "written"):
            self._files.put_file(str(path), f"{self.name}/{key}", max_concurrency=2, **({"ACL": acl} if acl else {}))

    def delete(self, key: str) -> None:
        with self._failures(key, "deleted"):
            self._call("delete_object", Key=key)

    def versions(self, prefix: str, *, deep: bool = True, page_size: int = 1000) -> Iterator[Version]:
        """The objects whose keys start with the prefix, in the order of their keys."""
        options: dict[str, Any] = {"Prefix": prefix, "MaxKeys": page_size} | ({} if deep else {"Delimiter": "/"})
        while True:
            with self._failures(prefix, "listed"):
                page = self._call("list_objects_v2", **options)
            for item in page.get("Contents", ()):
                if not item["Key"].endswith("/"):
                    yield Version(Entry(item["Key"], item["Size"], micros(item["LastModified"]) * 1000), item["ETag"])
            if not page.get("IsTruncated"):
                return
            options["ContinuationToken"] = page["NextContinuationToken"]

    def url(self, key: str) -> str:
        return f"{SCHEME}{self.name}/{key}"

    def _patiently(self, key: str, is_passing: Callable[[BaseException], bool], request: Callable[[], _T]) -> _T:
        import tenacity

        return tenacity.Retrying(
            retry=tenacity.retry_if_exception(is_passing),
            wait=tenacity.wait_chain(*map(tenacity.wait_fixed, _PAUSES)),
            stop=tenacity.stop_after_attempt(len(_PAUSES) + 1),
            before_sleep=lambda _: _LOG.info("Retrying %s", self.url(key)),
            reraise=True,
        )(request)

    def _call(self, method: str, **arguments: Any) -> Any:
        return self._files.call_s3(method, Bucket=self.name, **arguments)

    @cached_property
    def _files(self) -> Any:
        return _client(os.getpid(), frozenset(item for item in os.environ.items() if item[0].startswith("AWS_")))

    @contextmanager
    def _failures(self, key: str, verb: str) -> Iterator[None]:
        from aiohttp import ClientError
        from botocore.exceptions import BotoCoreError

        try:
            yield
        except (OSError, ValueError, BotoCoreError, ClientError) as error:
            code, place = _code(error), self.url(key)
            if code == "NoSuchKey":
                raise MissingError(f"{place} is missing.") from None
            if code == "PreconditionFailed":
                raise TakenError(f"{place} exists already.") from None
            cause = str(getattr(error, "strerror", None) or error).rstrip(".")
            remedy = _REMEDIES.get(code, "Mend that and run again; nothing is lost.")
            kind = DeniedError if code in ("AccessDenied", "InvalidObjectState") else StoreError
            raise kind(f"{place} can't be {verb}: {cause}. {remedy}") from error


@lru_cache(maxsize=4)
def _client(process: int, settings: frozenset[tuple[str, str]]) -> Any:
    """A client is slow to make, belongs to one process, and keeps the AWS settings that it first saw."""
    import s3fs

    return s3fs.S3FileSystem(use_listings_cache=False, skip_instance_cache=True)


def is_archived(error: StoreError) -> bool:
    return _code(error.__cause__) == "InvalidObjectState"


def _breaks_off(error: BaseException) -> bool:
    from aiohttp import ClientError
    from botocore.exceptions import IncompleteReadError, ReadTimeoutError, ResponseStreamingError

    return isinstance(
        error, ClientError | IncompleteReadError | ReadTimeoutError | ResponseStreamingError | TimeoutError
    )


def _code(error: BaseException | None) -> str:
    """The server's own word for a failure, which s3fs turns into an `OSError` that differs by server."""
    reply = getattr(error and error.__cause__, "response", None)
    return str(reply["Error"].get("Code")) if isinstance(reply, dict) and "Error" in reply else type(error).__name__
