"""Works out when each member last said yes and last said no.

A member's `said_no` only ever moves forward: it is carried from run to run, whatever becomes of the row that gave it.
Its `said_yes` lasts only while a row still says yes.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import polars as pl

from graphres.config import Config, RecordsSource
from graphres.config.sources import Consent
from graphres.model import schema
from graphres.model.graph import LONG_AGO, TIME
from graphres.model.journal import Entry
from graphres.model.schema import stored, stored_column
from graphres.sources.consent import TICK, AnswerClock, answer_in, is_now_yes
from graphres.sources.rows import SPREAD, MemberRows

# What rows say of the members in them. `misread` marks a member whose no came from settings that have been corrected.
SAID: dict[str, Any] = {"said_yes": TIME, "said_no": TIME, "misread": pl.Boolean}
_SAID_BY: dict[str, Any] = {"source": pl.String, "id": pl.String, **SAID}
_YES, _NO = pl.col("said_yes"), pl.col("said_no")


def sighted_answers(config: Config, tables: Iterable[MemberRows]) -> pl.DataFrame:
    """Return (source, id) and SAID for the identifiers in sightings that have an answer.

    A no counts for every identifier in its row. A yes counts only for the firmest, so that a guest who signs in on
    your tablet does not agree for you.
    """
    said = [pl.DataFrame(schema=_SAID_BY)]
    for table in (table for table in tables if "said_no" in table.frame):
        rows = table.frame.filter(_YES.is_not_null() | _NO.is_not_null())
        types = {column: config.types[kind] for column, kind in table.sources.items()}
        firmness = {
            column: (kind.strength == "strong") + (kind.limit > 0)
            for column, kind in types.items()
            if kind.level == "entity"
        }
        firmest = pl.max_horizontal(0, *(pl.col(column).is_not_null() * rank for column, rank in firmness.items()))
        rows = rows.with_columns(
            firmest=pl.when(pl.col(SPREAD).is_null()).then(firmest).otherwise(firmest.max().over(SPREAD))
        )
        for column, rank in firmness.items():
            yes, source = pl.when(firmest=rank).then(_YES), pl.lit(table.sources[column])
            said.append(rows.select(_NO, "misread", said_yes=yes, id=column, source=source).drop_nulls("id"))
    return latest_answers(pl.concat(said, how="diagonal"))


def latest_answers(said: pl.DataFrame) -> pl.DataFrame:
    """Keep one row of SAID for each member."""
    return said.group_by("source", "id").agg(_YES.max(), _NO.max(), pl.col("misread").any())


def written_answers(config: Config, writes: list[Entry], clock: AnswerClock) -> pl.DataFrame:
    """Return (source, id) and SAID for the records that FastPath has written: the last no, and the next yes."""
    sources, said = config.of_kind(RecordsSource), [pl.DataFrame(schema=_SAID_BY)]
    for name, consent in ((name, source.consent) for name, source in sources.items() if source.consent):
        own = (one for one in writes if one.kind == "record" and one.body["source"] == name and one.body["row"])
        cells = [(one.body["id"], one.at[:19], one.body["row"].get(stored(consent.column))) for one in own]
        rows = pl.DataFrame(cells, dict.fromkeys(("id", "at", "text"), pl.String), orient="row").with_row_index(
            "order", 1
        )
        is_yes, order = answer_in(pl.col("text"), consent), pl.col("order")
        rows = rows.with_columns(
            is_yes=is_yes, time=clock.of_written(pl.col("at").str.to_datetime("%Y-%m-%dT%H:%M:%S"), is_yes)
        )
        no, last_no = (pl.col(column).filter(~pl.col("is_yes")).max() for column in ("time", "order"))
        rows = rows.group_by("id").agg(
            said_yes=pl.col("time").filter(pl.col("is_yes") & (order > last_no.fill_null(0))).min(), said_no=no
        )
        yes = pl.when(_YES.is_not_null()).then(pl.max_horizontal(_YES, _NO + TICK))
        said.append(rows.with_columns(said_yes=yes, source=pl.lit(name), misread=False))
    return pl.concat(said, how="diagonal")


def says_no(config: Config, writes: list[Entry]) -> bool:
    """Test whether any of these rows from FastPath has a no."""
    for name, consent in config.consents.items():
        cells = [(one.body["row"] or {}).get(stored(consent.column)) for one in writes if one.body["source"] == name]
        if cells and pl.select((~answer_in(pl.lit(pl.Series(cells, dtype=pl.String)), consent)).any()).item():
            return True
    return False


@dataclass(frozen=True)
class RecordAnswers:
    """Dates the answers in one source of records."""

    source: RecordsSource
    consent: Consent
    former: Consent | None  # the last run's settings
    clock: AnswerClock

    def dated(self, records: pl.LazyFrame, previous: pl.LazyFrame, run: int, known: pl.DataFrame) -> pl.DataFrame:
        """Return `id` and ANSWERS for each record.

        `known` has each record's `id` and ANSWERS so far, and `wrote_yes` and `wrote_no` from `written_answers`.
        """
        text, clock = stored_column(self.consent.column), self.clock
        rows = records.select(
            "id",
            "written",
            "time",
            says=answer_in(text, self.consent),
            misread=is_now_yes(text, self.consent, self.former),
        )
        edits = self._edits(records.filter(run=run), previous)
        rows = known.lazy().join(rows, on="id").join(edits, on="id", how="left")
        says, is_written = pl.col("says"), pl.col("written")
        is_future = (pl.col("time") > clock.horizon).fill_null(False) & ~is_written
        new_yes = pl.when(is_written).then(self._written_yes).otherwise(self._delivered_yes)
        new_no = pl.when(~says & ~is_written).then(self._delivered_no)
        return rows.select(
            "id",
            said_yes=pl.when(says & ~is_future).then(pl.max_horizontal(new_yes, _YES, pl.lit(LONG_AGO))),
            said_no=pl.max_horizontal(pl.when(~pl.col("misread")).then(_NO), new_no, "wrote_no"),
            delivered=pl.coalesce(pl.when(~is_written).then(says), "delivered"),
        ).collect()

    @property
    def _delivered_yes(self) -> pl.Expr:
        """The date of a snapshot's yes, if it is a new answer. One beside a no from FastPath is not."""
        delivered, is_misread = pl.col("delivered"), pl.col("misread")
        # A blank between two yeses changes nothing, and a record's first row is no change either.
        has_turned = (~delivered).fill_null(pl.col("was_not_yes")).fill_null(False)
        is_unopposed = pl.col("wrote_no").is_null()
        if not self.source.time:
            return pl.when(is_unopposed, has_turned, ~is_misread).then(self.clock.undated_yes)
        # An edit to another column moves the row's time on, but is no new answer.
        is_new = has_turned | delivered.is_null() | is_misread | pl.col("is_restamped").fill_null(False)
        return pl.when(is_unopposed, is_new).then(self.clock.credible(pl.col("time")))

    @property
    def _delivered_no(self) -> pl.Expr:
        """The date of a snapshot's no. A new one dates from this run, unless it has a time later than its yes."""
        time = self.clock.credible(pl.col("time"))
        own_time = pl.when(_YES.is_null() | (time > _YES)).then(time)
        return pl.coalesce(own_time, pl.when(pl.col("delivered").ne_missing(False)).then(self.clock.undated_no))

    @property
    def _written_yes(self) -> pl.Expr:
        """The date of a yes from FastPath, if the record had another answer before."""
        has_turned = pl.col("wrote_no").is_not_null() | (_YES.is_null() & pl.col("is_edit").fill_null(False))
        return pl.when(has_turned).then("wrote_yes")

    def _edits(self, changed: pl.LazyFrame, previous: pl.LazyFrame) -> pl.LazyFrame:
        """Compare the changed records that are not new with their previous rows.

        `was_not_yes` says that the snapshot had another answer or none, and `is_restamped` that only the time changed.
        """
        columns, cell = previous.collect_schema(), stored(self.consent.column)
        aside = {*schema.records("").columns, stored(self.source.time or "")}
        others = [name for name in changed.collect_schema() if name in columns and name not in aside]
        is_same = pl.all_horizontal(True, *(pl.col(name).eq_missing(pl.col(f"{name}\0")) for name in others))
        was_asked = cell in columns and self.former == self.consent
        was_not_yes = answer_in(pl.col(f"{cell}\0"), self.consent).ne_missing(True) if was_asked else pl.lit(False)
        was_delivered = ~pl.col("written\0")
        return changed.join(previous, on="id", suffix="\0").select(
            "id", is_edit=True, was_not_yes=was_not_yes & was_delivered, is_restamped=is_same & was_delivered
        )
