"""`graphres erase`: forgets entities, for good.

Once the journal holds an erasure's keyed hashes, it has happened. A marker file stands from just before that until
every file and server is clean, and whichever command finds it does the rest.
"""

from collections.abc import Callable, Iterable
from datetime import datetime

import polars as pl

from graphres.config import Config, LinksSource, RecordsSource
from graphres.core import files, plugins
from graphres.core.errors import GraphresError
from graphres.core.progress import Progress
from graphres.engines import Stamp, open_engine
from graphres.executors import LocalExecutor
from graphres.ledger import CachedLedger, Journal, Ledger
from graphres.ledger.writer import Busy, amending, forget_spare_files, writing
from graphres.model.journal import MOVE, WRITES, Key
from graphres.model.keys import digest_of
from graphres.model.manifest import ERASING, SERVERS, Spelling
from graphres.pipeline.commit import Publication
from graphres.publish.graph import graph_snapshot
from graphres.publish.outputs import Outputs
from graphres.services.erase.plan import ErasurePlan, plan_erasure
from graphres.services.erase.purge import Purge
from graphres.services.fastpath.rows import identifiers_in, without_identifiers
from graphres.sources.erased import Erased


class ServerNotErased(GraphresError):
    """A graph server could not be cleaned. The store has been, so other commands may go on."""


def erase(
    config: Config, refs: Iterable[str], confirm: Callable[[ErasurePlan], bool] = lambda _: True
) -> ErasurePlan | None:
    """Erase the entities that these REFs name. Return what went, or None if `confirm` said no."""
    store = config.locate(config.store)
    with amending(config) as ledger:
        _check_plugins(config, ledger)
        plan = plan_erasure(CachedLedger(store, ledger.manifest), refs)
        if not confirm(plan):
            return None
        if plan.pids:
            files.write_text(store / ERASING, "")
            with Journal(store) as journal, journal.transaction():
                erased = Erased.of(store, journal.marks())
                _purge_journal(journal, ledger, plan)
                journal.add_erasure({erased.mark(digest): shared for digest, shared in plan.digests.items()}, plan.pids)
            _clean_everything(config, ledger)
    return plan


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


def _purge_journal(journal: Journal, ledger: Ledger, plan: ErasurePlan) -> None:
    """Remove every entry that names an erased member. Someone else's write stays, with that identifier blank."""
    config, pids, named = ledger.config(), set(plan.pids), dict[int, set[Key]]()
    for position, key in journal.mentions():
        if digest_of(key) in plan.digests:
            named.setdefault(position, set()).add(key)
    pins = {one.position for one in journal.entries("decision") if one.body["pid"] in pids}
    for entry in journal.entries("decision", "undo", "label", MOVE, *WRITES):
        body, keys = entry.body, named.get(entry.position)
        source = config.sources.get(body["source"]) if entry.kind in WRITES else None
        is_own_row = (body.get("source"), body.get("id")) in (keys or ())
        is_others = body.get("pid") and body["pid"] not in pids and not is_own_row
        if keys and is_others and isinstance(source, RecordsSource | LinksSource):
            held = identifiers_in(config, source.identifiers, body["row"])
            body["row"] = without_identifiers(config, body["row"], [one for one in held if one.key in keys])
            body["claims"] = [key for key in body["claims"] if tuple(key) not in keys]
            journal.rewrite(entry, keys)
        elif keys or pins & {entry.position, body.get("decision")} or (entry.kind == MOVE and pids & {*body.values()}):
            journal.remove(entry.position)


def finish_erasure(config: Config) -> None:
    """Finish an erasure that was interrupted, unless another process is at it."""
    try:
        with writing(config.locate(config.store)) as ledger:
            _clean_everything(config, ledger)
    except Busy:
        return


def _clean_everything(config: Config, ledger: Ledger) -> None:
    """Clean the tables, the outputs and the graphs of everyone whom the journal has as erased."""
    store = ledger.path
    with Journal(store) as journal:
        journal.scrub()
        spelling = Spelling.of(ledger.manifest.settings, ledger.manifest.spelling_version)
        erasures, erased = journal.entries("erasure"), Erased.of(store, journal.marks(), [spelling])
        pids = pl.Series(journal.erased_pids(), dtype=pl.String)
    with open_engine("embedded", store) as embedded, Outputs.of(config) as outputs:
        if erasures and erasures[-1].position > ledger.manifest.erased:
            publication = Publication(ledger, datetime.fromisoformat(ledger.manifest.report["as_of"]), Progress())
            manifest, facts = Purge(ledger, erased, pids).run(erasures[-1].position)
            publication.publish(manifest, facts | {"erased": True}, embedded, outputs, LocalExecutor(store))
        else:
            embedded.publish(Stamp.of(ledger.manifest))
            outputs.prepare(ledger, LocalExecutor(store))
            outputs.deliver(ledger.manifest.report)
    after = Ledger.open(store)
    try:
        _erase_from_servers(ledger, after, erased)
    finally:
        forget_spare_files(after)
    (store / ERASING).unlink(missing_ok=True)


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
            raise ServerNotErased(
                f"The store is clean, but a server may still hold erased values. {error} Every command will try "
                f"again. If that server is gone for good, remove its line from {servers}."
            ) from None
