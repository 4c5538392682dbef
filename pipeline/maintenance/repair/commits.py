"""Mending the ledger itself. Its checkpoints hold every commit's rows, so a commit can be written again from them."""

import secrets

import polars as pl

from ...ledger import Commit
from ...ledger.audit import Problem
from ...ledger.checkpoint import Checkpoint, Checkpoints
from ...ledger.commit import commit_key, last_listed
from ...ledger.history import History
from ...model.errors import DamagedError
from ...model.ids import sha256
from ...model.time import iso
from ...store import Store
from ...tables.storage import dataset_file
from .log import Log, Mended

_OPTIONAL = ("clock", "trace_id", "span_id")


def mend(log: Log, problems: list[Problem]) -> None:
    """Raises `DamagedError` for a commit that only a backup can bring back."""
    dataset = log.dataset
    store, prefix = dataset.store, dataset.ledger.prefix
    caches, described = f"{prefix}/checkpoints", f"{prefix}/{dataset_file.FILE_NAME}"
    broken = {each.uri for each in problems if each.uri.startswith(store.uri(prefix))}
    of_caches = {uri for uri in broken if uri.startswith(store.uri(caches))}
    mended = _commits(store, prefix) if broken - of_caches - {store.uri(described)} else []
    if store.uri(described) in broken:
        store.delete(described)
        mended.append(Mended(described, "caches", "rebuilt", "a damaged cache, which is made anew"))
    if of_caches:
        mended.append(Mended(caches, "caches", "rebuilt", "damaged caches, which are made anew"))
    if mended:
        dataset.ledger.drop_checkpoints()
        log.commit(lambda snapshot, change: mended)


def _commits(store: Store, prefix: str) -> list[Mended]:
    root, history = Checkpoints(store, prefix).read_root(), History(store, prefix, Checkpoint())
    last = max(last_listed(store, prefix), root.number if root else 0)
    errors = {number: error for number in range(1, last + 1) if (error := _fault(history, number))}
    # From the last, since each vouches for the one before.
    mended = [each for number in reversed(errors) if (each := _from_pack(history, root, number))]
    errors = {number: error for number in errors if (error := _fault(history, number))}
    # No commit vouches for those after the last sound one, so they may be written with other bytes.
    sound = max((number for number in range(1, last + 1) if number not in errors), default=0)
    for number, error in errors.items():
        key = commit_key(prefix, number)
        commit = _from_checkpoint(history, root, number) if root and root.number >= number else None
        data = _sealed(store, prefix, commit) if commit else b""
        is_same = commit is not None and commit.hash == _vouched_hash(history, root, number)
        if number < sound and not is_same:
            raise DamagedError(f"{error} Later commits rest on it, so only its very bytes will do.")
        if not commit:
            return mended + [_given_up(store, prefix, each) for each in range(last, number - 1, -1)]
        _set_aside(store, prefix, number)
        store.create(key, data)
        text = f"commit {number}, from the checkpoint"
        mended.append(Mended(key, "commits", "restored" if is_same else "rebuilt", text))
    return mended


def _fault(history: History, number: int) -> Exception | None:
    try:
        commit = history.commit(number)
        for table in commit.parts:
            history.rows(table, [commit])
    except DamagedError as error:
        return error
    return None


def _from_pack(history: History, root: Checkpoint | None, number: int) -> Mended | None:
    data, key = history.packs.find(number), commit_key(history.prefix, number)
    if data is None or sha256(data.partition(b"\n")[0]) != _vouched_hash(history, root, number):
        return None
    _set_aside(history.store, history.prefix, number)
    history.store.create(key, data)
    return Mended(key, "commits", "restored", f"commit {number}, from its pack")


def _from_checkpoint(history: History, root: Checkpoint, number: int) -> Commit | None:
    frames = {}
    for table, shards in root.shards.items():
        found = [history.files.read_shard(root, table, each) for each in root.in_order(table) if shards[each] >= number]
        if any(rows is None for rows in found):
            return None
        if found and (rows := pl.concat(each for each in found if each is not None).filter(commit=number)).height:
            frames[table] = rows.drop("commit").rechunk()
    facts = frames.pop("commits").row(0, named=True)
    header = {"event_id": facts["event_id"], "parent": history.commit(number - 1).hash if number > 1 else None}
    header |= {"ts": iso(facts["ts"])} | {
        name: facts[name] for name in ("kind", "by", "reason", "producer", "clock_set")
    }
    return Commit(number, header | {name: facts[name] for name in _OPTIONAL if facts[name]}, frames=frames)


def _sealed(store: Store, prefix: str, commit: Commit) -> bytes:
    """Its record files are named by their content, so any that is damaged is written again under its old name."""
    commit.seal(store, prefix)
    for part in commit.parts.values():
        if "key" in part and sha256(store.read(part["key"])) != part["sha256"]:
            store.delete(part["key"])
    return commit.seal(store, prefix)


def _vouched_hash(history: History, root: Checkpoint | None, number: int) -> str | None:
    if root and root.number == number:
        return root.hash
    try:
        return str(history.commit(number + 1).header["parent"])
    except DamagedError:
        return None


def _given_up(store: Store, prefix: str, number: int) -> Mended:
    _set_aside(store, prefix, number)
    text = f"the last commit, {number}. A run does its work again; a person's entry in it must be made again"
    return Mended(commit_key(prefix, number), "commits", "lost", text, n_lost=1)


def _set_aside(store: Store, prefix: str, number: int) -> None:
    if (data := store.find(key := commit_key(prefix, number))) is not None:
        store.create(f"{prefix}/damaged/{number:010d}.{secrets.token_hex(4)}", data)
        store.delete(key)
