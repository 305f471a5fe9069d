"""`graphres erase`: forgets entities, for good.

Once the journal holds an erasure's keyed hashes, it has happened. A marker file stands from just before that until
every file and server is clean, and whichever command finds it does the rest.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from datetime import datetime

import polars as pl

from graphres.config import Config, LinksSource, RecordsSource
from graphres.core import files, plugins
from graphres.core.errors import GraphresError
from graphres.core.progress import Progress
from graphres.engines import Stamp, open_engine
from graphres.executors import LocalExecutor
from graphres.ledger import CachedLedger, Journal, Ledger
from graphres.ledger.damage import Damaged
from graphres.ledger.writer import RESERVE, Busy, amending, forget_spare_files, writing
from graphres.model.journal import MOVE, WRITES, Entry, Key
from graphres.model.keys import digest_of
from graphres.model.manifest import ERASING, OUTPUTS, SERVERS, Spelling
from graphres.pipeline.commit import Publication
from graphres.publish.graph import graph_snapshot
from graphres.publish.outputs import Outputs
from graphres.services.erase.former_outputs import erase_from_outputs
from graphres.services.erase.plan import ErasurePlan, plan_erasure
from graphres.services.erase.purge import Purge
from graphres.services.fastpath.rows import identifiers_in, without_identifiers
from graphres.sources.erased import Erased


class ErasurePending(GraphresError):
    """An erasure is recorded, but some file or server could not be cleaned yet."""


def erase(
    config: Config,
    refs: Iterable[str],
    confirm: Callable[[ErasurePlan], bool] = lambda _: True,
    keep: Iterable[str] = (),
) -> ErasurePlan:
    """Erase the entities that these REFs name, but for the records to `keep`.

    Return the plan, which is carried out only if `confirm` says yes.
    """
    store = config.locate(config.store)
    with amending(config, to_erase=True) as ledger:
        _check_plugins(config, ledger)
        plan = plan_erasure(CachedLedger(store, ledger.manifest), refs, keep)
        if not confirm(plan):
            return plan
        if plan.pids or plan.digests:
            _record(ledger, plan)
        if (store / ERASING).exists():
            _clean_everything(config, ledger)
    return plan


def _record(ledger: Ledger, plan: ErasurePlan) -> None:
    """Put an erasure in the journal, in the room that the store keeps for that."""
    store, was_pending = ledger.path, (ledger.path / ERASING).exists()
    try:
        (store / RESERVE).unlink(missing_ok=True)
        (store / ERASING).touch()
        files.sync(store)
        with Journal(store) as journal, journal.transaction():
            erased = Erased.of(store, ledger.manifest, journal.marks())
            marks = {erased.mark(digest): shared for digest, shared in plan.digests.items()}
            _purge_journal(journal, ledger, plan, replace(erased, marks=marks))
            journal.add_erasure(marks, plan.pids)
    except OSError as error:
        if not was_pending:
            with suppress(OSError):
                (store / ERASING).unlink()
        raise GraphresError(
            f"Nothing was erased, and the erasure could not even be recorded as pending: {_cause(error)}. "
            "Mend that, and erase again."
        ) from None


def _check_plugins(config: Config, ledger: Ledger) -> None:
    """Raise if a plugin that a kept run was made with is missing. Erasing needs it, and cannot be called off."""
    for state in [ledger.manifest, *ledger.manifest.history]:
        needed = ("normaliser", "blender", "blocker") if state is ledger.manifest else ("normaliser",)
        named = [one for one in Config.from_manifest(state.settings).plugins if one[0] in needed]
        if named and not config.plugins:
            plugins.use_plugin_folder(config.file.parent)
        try:
            plugins.digest(named)
        except GraphresError as error:
            raise GraphresError(
                f"Erasing needs the plugins of run {state.run}, which the store keeps. {error}. Nothing was erased. "
                "Put it back under that name; a module that imports it from its new place will do."
            ) from None


def _purge_journal(journal: Journal, ledger: Ledger, plan: ErasurePlan, erased: Erased) -> None:
    """Remove every entry that names an erased member. Someone else's write stays, with that member blank."""
    config, pids, named = ledger.config(), set(plan.pids), dict[int, set[Key]]()
    sources = config.sources | {old: config.sources[name] for old, name in ledger.manifest.todays_names.items()}
    spared, of_spared = {key for keys in plan.spared.values() for key in keys}, set[int]()
    for position, key in journal.mentions():
        if digest_of(key) in plan.digests:
            named.setdefault(position, set()).add(key)
        elif key in spared:
            of_spared.add(position)
    pins = {one.position for one in journal.entries("decision") if one.body["pid"] in pids}
    for entry in journal.entries("decision", "undo", "label", MOVE, *WRITES):
        body, keys = entry.body, named.get(entry.position, set())
        source = sources.get(body["source"]) if entry.kind in WRITES else None
        is_own_row = (body.get("source"), body.get("id")) in keys
        is_others = (body.get("pid") and body["pid"] not in pids) or entry.position in of_spared
        if isinstance(source, RecordsSource | LinksSource) and (not keys or (is_others and not is_own_row)):
            _purge_write(journal, config, source, entry, keys, erased)
            if entry.position in of_spared and body["pid"] in pids:
                journal.release(entry)
        elif keys or pins & {entry.position, body.get("decision")} or (entry.kind == MOVE and pids & {*body.values()}):
            journal.remove(entry.position)


def _purge_write(
    journal: Journal, config: Config, source: RecordsSource | LinksSource, entry: Entry, keys: set[Key], erased: Erased
) -> None:
    """Take the erased identifiers `keys`, and references to erased records, out of someone else's write."""
    row = before = entry.body["row"]
    if row and keys:
        held = identifiers_in(config, source.identifiers, row)
        row = without_identifiers(config, row, [one for one in held if one.key in keys])
    if row and isinstance(source, RecordsSource):
        row = erased.without_references(source, row)
    if keys or row != before:
        entry.body.update(row=row, claims=[key for key in entry.body["claims"] if tuple(key) not in keys])
        journal.rewrite(entry, keys)


def finish_erasure(config: Config) -> None:
    """Finish an erasure that is pending, unless another process is at it. Raises ErasurePending if it cannot."""
    with _as_pending(), suppress(Busy), writing(config.locate(config.store), to_erase=True) as ledger:
        _clean_everything(config, ledger)


def _clean_everything(config: Config, ledger: Ledger) -> None:
    """Clean the tables, the journal, the outputs and the graphs of everyone whom the journal has as erased."""
    store = ledger.path
    with _as_pending(), Journal(store) as journal:
        erased = Erased.of(store, ledger.manifest, journal.marks())
        spelling = Spelling.of(ledger.manifest.settings, ledger.manifest.spelling_version)
        erased = replace(erased, spellings=[*erased.spellings, spelling])
        pids = pl.Series(journal.erased_pids(), dtype=pl.String)
        with open_engine("embedded", store) as embedded:
            if (position := journal.last_erasure()) > ledger.manifest.erased:
                publication = Publication(ledger, datetime.fromisoformat(ledger.manifest.report["as_of"]), Progress())
                manifest, facts = Purge(ledger, erased, pids).run(position)
                publication.publish(manifest, facts | {"erased": True}, embedded, None, LocalExecutor(store))
            else:
                embedded.publish(Stamp.of(ledger.manifest))
        after = Ledger.open(store)
        with ExitStack() as steps:  # each is tried, in reverse order, even if another has failed
            for outputs in Outputs.former(config):
                steps.callback(_erase_from_former_outputs, outputs, after, erased, pids)
            steps.callback(_replace_outputs, config, after)
            steps.callback(journal.scrub)
            steps.callback(forget_spare_files, after)
            steps.callback(_erase_from_servers, ledger, after, erased)
        (store / ERASING).unlink(missing_ok=True)


@contextmanager
def _as_pending() -> Iterator[None]:
    """Report a failure in the block as an erasure that is pending."""
    try:
        yield
    except (ErasurePending, Damaged):
        raise
    except (OSError, GraphresError) as error:
        raise ErasurePending(
            f"An erasure is pending: it is recorded, and graphres shows those people no more, but their values "
            f"are still in some of its files. {_cause(error)}. Once that is mended, any command finishes it."
        ) from None


def _cause(error: Exception) -> str:
    """Return an error's own words, without a full stop. Those of Polars may quote a value, and so are left out."""
    if isinstance(error, pl.exceptions.PolarsError):
        return "A file is not as graphres wrote it"
    if isinstance(error, OSError):
        return f"{error.filename or 'The store cannot be written'}: {error.strerror or error}"
    return str(error).rstrip(".")


def _replace_outputs(config: Config, ledger: Ledger) -> None:
    """Deliver a run's outputs, unless another store's have taken their place."""
    outputs = Outputs.of(config)
    if not outputs.are_foreign(ledger.manifest):
        with outputs:
            outputs.prepare(ledger, LocalExecutor(ledger.path), may_go_back=True)
            outputs.deliver(ledger.manifest)


def _erase_from_former_outputs(outputs: Outputs, ledger: Ledger, erased: Erased, pids: pl.Series) -> None:
    try:
        erase_from_outputs(outputs, ledger, erased, pids)
    except (OSError, GraphresError, pl.exceptions.PolarsError) as error:
        raise ErasurePending(
            f"An erasure is pending: the store is clean, but the former outputs in {outputs.location} may still hold "
            f"erased values. {_cause(error)}. Every command will try again. If they are "
            f"gone for good, remove their line from {ledger.path / OUTPUTS}."
        ) from None


def _erase_from_servers(before: Ledger, after: Ledger, erased: Erased) -> None:
    """Clean every graph server that the store has written to, whichever is its engine today."""
    servers = after.path / SERVERS
    for url in servers.read_text().split() if servers.exists() else []:
        try:
            with open_engine(url, after.path) as engine:
                if engine.holds(after.manifest.store):
                    engine.begin(after.manifest.store)
                    engine.prepare(graph_snapshot(before), graph_snapshot(after))
                    engine.forget(lambda key: erased.sharing(key) is not None)
        except GraphresError as error:
            raise ErasurePending(
                f"The store is clean, but a server may still hold erased values. {error} Every command will try "
                f"again. If that server is gone for good, remove its line from {servers}."
            ) from None
