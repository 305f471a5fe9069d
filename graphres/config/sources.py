"""The settings of each kind of source: the [sources.NAME] tables."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, StrictBool, field_validator, model_serializer, model_validator

from graphres.config.values import Duration, Name, Section, Text, check_encoding
from graphres.model.terms import DateOrder

Identifiers = Annotated[dict[Text, Name], Field(max_length=32)]  # column = type; each pair in a row is a link


class Consent(Section):
    """A source's column of answers on consent. In the file it is a table, or just the column's name."""

    column: Text
    yes: Annotated[list[Text], Field(min_length=1, max_length=1000)] | None = None  # by default, the usual words

    @model_validator(mode="before")
    @classmethod
    def _wrap_column(cls, value: object) -> object:
        return {"column": value} if isinstance(value, str) else value

    @field_validator("yes", mode="before")
    @classmethod
    def _as_texts(cls, value: object) -> object:
        """Take `false` for "false", and 0 for "0"."""
        words = value if isinstance(value, list) else [value]
        return value if value is None else [str(one).lower() if isinstance(one, int) else one for one in words]

    @model_serializer
    def _as_written(self) -> Any:
        return {"column": self.column, "yes": self.yes} if self.yes else self.column


class FileSource(Section):
    """The settings that every kind of source has."""

    path: Text
    reader: Text | None = None  # by default, that of the file's extension
    rows: Text | None = None  # the path of the rows in a JSON or XML feed, or a workbook's sheet
    encoding: Annotated[Text, AfterValidator(check_encoding)] | None = None  # of a text file


class RecordsSource(FileSource):
    """A full snapshot of records."""

    kind: Literal["records"]
    id: Text
    type: Name = "person"
    fields: dict[Text, Text] | None = None
    identifiers: Identifiers = Field(default_factory=dict)
    references: Identifiers = Field(default_factory=dict)  # column = the source that it points into
    duplicate_free: StrictBool = False
    time: Text | None = None
    date_order: DateOrder | None = None
    consent: Consent | None = None


class LinksSource(FileSource):
    """Sightings: the identifiers in one row were seen together."""

    kind: Literal["links"]
    identifiers: Annotated[Identifiers, Field(min_length=1)]
    time: Text | None = None
    date_order: DateOrder | None = None
    consent: Consent | None = None
    retention: Duration | None = None


class MatchesSource(FileSource):
    """A snapshot of pairs of records that were scored elsewhere."""

    kind: Literal["matches"]
    records: Annotated[list[Text], Field(min_length=1, max_length=2)]
    left: Text
    right: Text
    score: Text | None = None

    @property
    def sides(self) -> dict[str, str]:
        """The source whose records each side of a pair names."""
        return {"left": self.records[0], "right": self.records[-1]}

    @field_validator("records", mode="before")
    @classmethod
    def _wrap_single_source(cls, value: object) -> object:
        return [value] if isinstance(value, str) else value


Source = RecordsSource | LinksSource | MatchesSource
