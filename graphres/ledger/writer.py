"""The right to write to a store, which one process has at a time."""

import json
import secrets
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

import filelock
from pydantic import TypeAdapter

from graphres.config import Config
from graphres.core import files
from graphres.core.errors import GraphresError
from graphres.ledger.journal import Journal
from graphres.ledger.ledger import MANIFEST, Ledger, check_published, read_manifest
from graphres.model.manifest import ERASING, SERVERS, Manifest

RESERVE = "reserve"  # a file that holds room on the disk, so that an erasure can be recorded when it is full
RESERVE_BYTES = 1 << 19

_FIRST_FILES = {"lock", "secret", ".secret.draft", f".{MANIFEST}.draft"}  # written before the first manifest


class Busy(GraphresError):
    """Another process is writing to the store."""


@contextmanager
def writing(path: Path, *, to_erase: bool = False) -> Iterator[Ledger]:
    """Lock the store, creating it if need be, and clear away what a killed run left.

    A store that is created here is removed again if the work fails, unless a database already bears its name.
    While an erasure is pending, the only work that is allowed is `to_erase`.
    """
    created = not path.exists()
    if path.is_file():
        raise GraphresError(f"{path} is a file, but the store is a folder. Correct `store` in the configuration.")
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not (path / MANIFEST).exists() and {file.name for file in path.iterdir()} - _FIRST_FILES:
        raise GraphresError(
            f"{path} holds files but no {MANIFEST}, so it is not a store. Name a new folder, or restore a backup."
        )
    lock = filelock.FileLock(path / "lock", blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise Busy(f"Another run is writing to the store at {path}. Wait for it to end, then try again.") from None
    try:
        if not (path / MANIFEST).exists():
            path.chmod(0o700)
            files.write_text(path / "secret", secrets.token_hex(32))
            _write_manifest(path, Manifest(store=secrets.token_hex(8)))
        ledger = Ledger.open(path)
        ledger.check_files(ledger.manifest.files - ledger.manifest.own_files)
        _sweep(ledger)
        if not to_erase:
            _check_no_erasure_is_pending(ledger)
        try:
            yield ledger
            _sweep(Ledger(path, read_manifest(path)))
        except BaseException:
            now = Ledger(path, read_manifest(path))
            _sweep(now)
            if created and not now.manifest.run and not (path / SERVERS).exists():
                shutil.rmtree(path, ignore_errors=True)
            raise
    finally:
        lock.release()


def _check_no_erasure_is_pending(ledger: Ledger) -> None:
    with Journal(ledger.path) as journal:
        if journal.last_erasure() > ledger.manifest.erased:
            (ledger.path / ERASING).touch()  # which a journal that is later than the rest of a backup comes without
            raise GraphresError(
                f"An erasure is pending in the store at {ledger.path}, so nothing else can be published. "
                "`graphres status` tries to finish it, and says what stops it."
            )


def amending(config: Config, *, to_erase: bool = False) -> AbstractContextManager[Ledger]:
    """Lock a project's store as `writing` does, but raise if it has had no run."""
    store = config.locate(config.store)
    check_published(store, read_manifest(store))
    return writing(store, to_erase=to_erase)


def commit(last: Ledger, manifest: Manifest) -> None:
    """Make `manifest` the store's, once the new files that it names are on disk. This is the only commit."""
    for file in manifest.files - last.manifest.files:
        if file.endswith(".parquet"):
            files.sync(last.path / "tables" / file)
    files.sync(last.path / "tables")
    with Journal(last.path) as journal:
        last.check_secret_and(journal)
        journal.claim(manifest.store)
    _write_manifest(last.path, manifest.vouching_for(last.secret()))
    if not (last.path / RESERVE).exists():
        with suppress(OSError), files.replacing(last.path / RESERVE) as draft:
            draft.write_bytes(bytes(RESERVE_BYTES))


def _write_manifest(store: Path, manifest: Manifest) -> None:
    files.write_text(store / MANIFEST, TypeAdapter(Manifest).dump_json(manifest).decode())


def spare_files(last: Ledger, manifest: Manifest) -> None:
    """Keep the files that only the previous run names until the next, for readers that are part way through it."""
    files.write_text(last.path / "previous.json", json.dumps(sorted(last.manifest.own_files - manifest.files)))


def forget_spare_files(ledger: Ledger) -> None:
    """Delete at once the files that `spare_files` kept."""
    (ledger.path / "previous.json").unlink(missing_ok=True)
    _sweep(ledger)


def _sweep(ledger: Ledger) -> None:
    """Delete the scratch folder, and every file that neither the manifest nor `spare_files` keeps."""
    keep = ledger.manifest.files
    with suppress(FileNotFoundError, ValueError):
        keep |= set(json.loads((ledger.path / "previous.json").read_bytes()))
    shutil.rmtree(ledger.path / "scratch", ignore_errors=True)
    for pattern in ("tables/*.parquet", "model-*.json", ".*.draft"):
        for file in [file for file in ledger.path.glob(pattern) if file.name not in keep]:
            file.unlink()
