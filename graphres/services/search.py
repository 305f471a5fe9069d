"""`graphres search`: entities by any words of their records, an identifier, a record's ID or a PID."""

import math
import re
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from rapidfuzz import distance, process

from graphres.config.values import folded
from graphres.core.errors import GraphresError, NotFound
from graphres.core.frames import in_parallel, places_in
from graphres.core.index import Index
from graphres.core.scalar import EagerValues, SingleValue, trimmed, where
from graphres.ledger import Ledger
from graphres.matching.blocking import hashes_of
from graphres.model import schema
from graphres.model.graph import REF
from graphres.model.pids import PID
from graphres.model.schema import stored
from graphres.normalise.identifiers import normalise_one
from graphres.normalise.names import other_forms
from graphres.normalise.phones import comparable_phone
from graphres.normalise.text import fold
from graphres.publish import views
from graphres.publish.entities import NAMING_FIELDS, entity_name
from graphres.services.lookup import locate

MAX_QUERY_CHARS = 1_200
MAX_WORDS = 12  # of a query, that count
MAX_VALUE_CHARS = 300  # of a value, that are indexed
MAX_VARIANTS = 40  # spellings of one word
NAME_WEIGHT = 2.0  # of a word in a name, against one in any other field

_WORD = "[a-z]+|[0-9]+"


def search(ledger: Ledger, text: str, limit: int = 20) -> list[dict[str, Any]]:
    """Return the entities that match `text`, the best first.

    An `exact` result is one that the text names, by a REF, an ID or an identifier. The others have all its words.
    """
    text = trimmed(text)
    if len(text) > MAX_QUERY_CHARS:
        raise GraphresError(f"The text is over {MAX_QUERY_CHARS:,} characters long. Shorten it.")
    exact = _exact_matches(ledger, text) if text else []
    is_ref = exact and (":" in text or PID.fullmatch(text.lower()))
    pids = list(dict.fromkeys([*exact, *([] if is_ref else word_index(ledger).find(text, limit))]))[:limit]
    return [card | {"exact": card["pid"] in exact} for card in cards(ledger, pids)]


def cards(ledger: Ledger, pids: list[str]) -> list[dict[str, Any]]:
    """Return a summary of each of these entities: `pid`, `type`, `size`, `name` and its golden `fields`."""
    rows = ledger.find(schema.ENTITIES, "pid", pids)
    rows = rows.with_columns(name=entity_name(rows.columns))
    nameless = ledger.find(schema.MEMBERS, "pid", rows.filter(pl.col("name").is_null())["pid"])
    nameless = nameless.sort("role", "limit", "id", descending=True)
    labels = dict(nameless.select("pid", REF).rows())
    found = {
        row["pid"]: {
            **{key: row[key] for key in ("pid", "type", "size")},
            "name": row["name"] or labels.get(row["pid"]),
            "fields": {key[1:]: value for key, value in row.items() if key.startswith(":") and value is not None},
        }
        for row in rows.to_dicts()
    }
    return [found.get(pid, {"pid": pid, "type": None, "size": None, "name": None, "fields": {}}) for pid in pids]


def _exact_matches(ledger: Ledger, text: str) -> list[str]:
    """Return the PIDs that `text` names, as a REF or as the ID of any member. A household stands for its people."""
    config = ledger.config()
    spellings = {text, *(normalise_one(text, name, kind, config.region) for name, kind in config.types.items())}
    rows = ledger.find(schema.MEMBERS, "id", spellings).select("pid", "household_pid").rows()
    with suppress(NotFound):
        found = locate(ledger, text)
        is_entity = found.level == "entity"
        rows.insert(0, (found.pid, found.household_pid) if is_entity else (None, found.household_pid or found.pid))
    homes = [home for pid, home in rows if home and not pid]
    people = ledger.find(schema.ENTITIES, "household_pid", homes)["pid"].sort()
    return [pid for pid, _ in rows if pid] + people.to_list()


def word_index(ledger: Ledger) -> "WordIndex":
    return ledger.memo("word index", lambda: WordIndex(ledger))


class WordIndex:
    """An index in memory from each word of a run's records and emails to the entities that have it."""

    def __init__(self, ledger: Ledger) -> None:
        entities, members = ledger.table(schema.ENTITIES), ledger.table(schema.MEMBERS).drop_nulls("leader")
        self._pids, self._region = entities["pid"], ledger.config().region
        self._tie_breaks = _tie_breaks(views.ranked(ledger).select("rank", "size").collect())
        members = members.select("source", "id", entity=places_in(entities.select("leader"), members.select("leader")))
        columns = [(members.filter(source="email").select("entity", value="id"), False)]
        for name, state in ledger.manifest.sources.items():
            if state.kind == "records":
                records = Ledger.scan(ledger, schema.records(name))  # from disk, even if the ledger caches tables
                rows = records.join(members.lazy().filter(source=name), on="id").collect()
                columns.append((rows.select("entity", value="id"), False))
                for column, field in state.fields.items():
                    columns.append((rows.select("entity", value=stored(column)), folded(field) in NAMING_FIELDS))
        found = in_parallel(lambda column: _postings(*column, self._region), columns)
        postings = pl.concat(rows for rows, _ in found)
        self._index = Index(postings["word"], postings["place"])
        self._words = pl.concat(words for _, words in found).unique().sort()
        lengths = self._words.to_frame().group_by(length=pl.first().str.len_bytes()).agg(pl.first())
        self._by_length: dict[int, list[str]] = dict(lengths.rows())

    def find(self, text: str, limit: int) -> list[str]:
        """Return the PIDs of the best entities that have every word of `text`, or a variant of it."""
        total = np.zeros(len(self._pids), np.float32)
        words = list(dict.fromkeys(re.findall(_WORD, _searchable(SingleValue(text), self._region).value)))[:MAX_WORDS]
        has_all = np.full(len(total), bool(words))
        for word in words:
            best = self._scores(word)
            total, has_all = total + best, has_all & (best > 0)
        rows = np.flatnonzero(has_all)
        merit = total[rows].round(3) + self._tie_breaks[rows]
        least = np.partition(merit, -limit)[-limit] if len(rows) > limit else -np.inf
        top = np.flatnonzero(merit >= least)
        found = pl.DataFrame({"merit": -merit[top], "pid": self._pids.gather(rows[top])})
        return found.sort("merit", "pid").head(limit)["pid"].to_list()

    def _scores(self, word: str) -> NDArray[np.float32]:
        """Score each entity by its closest variant of `word`, times how rare those variants are."""
        best, variants = np.zeros(len(self._pids), np.float32), self._variants(word)
        for quality, hashed in zip(variants.values(), hashes_of(*variants), strict=True):
            places = self._index[hashed]
            for is_name in (0, 1):
                rows = places[places % 2 == is_name] // 2
                best[rows] = np.maximum(best[rows], quality * NAME_WEIGHT**is_name)
        best *= math.log(2 + len(best) / max(int(np.count_nonzero(best)), 1))
        return best

    def _variants(self, word: str) -> dict[str, float]:
        """Return the words that count for `word`, with weights: itself, its completions, typos and nicknames."""
        if not word.isalpha():
            return {word: 1.0}
        start, slips = int(self._words.search_sorted(word)), (len(word) >= 3) + (len(word) >= 7)
        found = {other: 0.45 for other in self._words[start : start + MAX_VARIANTS] if other.startswith(word)}
        for length in range(len(word) - slips, len(word) + slips + 1) if slips else []:
            known, edits_apart = self._by_length.get(length, []), distance.OSA.distance
            near = process.extract(word, known, scorer=edits_apart, score_cutoff=slips, limit=MAX_VARIANTS)
            found |= {other: 0.48 / max(edits, 1) for other, edits, _ in near}
        return found | dict.fromkeys(other_forms(word), 0.49) | {word: 1.0}


def _searchable(values: EagerValues, region: str) -> EagerValues:
    """Fold text to be split into words. A phone number becomes one word, however it is written."""
    text = fold(values.str.head(MAX_VALUE_CHARS)).str.replace_all("'", "", literal=True)
    is_phone = text.str.contains(r"^[0-9 ()+.-]{10,}$") & ~text.str.contains(r"^[0-9]{4}-[0-9]{2}-|[.-][0-9]{1,2}[.-]")
    return comparable_phone(where(is_phone, text), region).fill_null(text)


def _postings(rows: pl.DataFrame, is_name: bool, region: str) -> tuple[pl.DataFrame, pl.Series]:
    """Return (word, place) for each word of a column, and the distinct words that are made of letters.

    `word` is a hash. `place` is twice the entity's row number, plus 1 if the column is a name.
    """
    values = rows.select(pl.col("value").drop_nulls().unique())
    words = values.with_columns(word=_searchable(values["value"], region).str.extract_all(_WORD))
    words = words.explode("word").drop_nulls()
    postings = rows.join(words.with_columns(pl.col("word").hash()), on="value")
    of_letters = words["word"].filter(words["word"] >= "a").unique()
    return postings.select("word", place=pl.col("entity") * 2 + is_name), of_letters


def _tie_breaks(entities: pl.DataFrame) -> NDArray[np.float64]:
    """Return a bonus for each entity, by rank or else by size, so small that it only orders equal matches."""
    return (entities["rank"].fill_null(entities["size"]).rank("dense") / max(entities.height, 1) / 2000).to_numpy()
