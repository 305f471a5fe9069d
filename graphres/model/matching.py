"""The matching model, as it stands in the store: readable JSON, frozen until it is retrained."""

from typing import Any

from pydantic import BaseModel, Field

from graphres.model.terms import ColumnKind, DateOrder, FieldKind


class Column(BaseModel):
    source: str
    name: str
    kind: ColumnKind
    date_order: DateOrder | None = None
    region: str = ""  # of a column of phones; older models have none


class Level(BaseModel):
    name: str
    m: float  # its chance between two records of one entity
    u: float  # and between records of two


class MatchField(BaseModel):
    """One thing that records are compared on."""

    name: str
    kind: FieldKind
    columns: list[Column]  # within a source, the first that is filled counts
    swaps_with: str | None = None  # a field whose value people put in this one's place
    normaliser: str | None = None  # these three are from the configuration
    blocker: str | None = None
    comparison: str | None = None
    region: str = ""  # for that normaliser
    levels: list[Level] = Field(default_factory=list)
    filled: float = 0.0  # the share of records that had a value, to notice drift
    words: float = 0.0  # text: in a value, on average
    names: float = 0.0  # text: the share of its words that are given names or initials
    duplicated: float = 0.9  # of the pairs that share a rare value, the share that are one entity
    rare: float = 2.0  # the count of a value that is not in `frequencies`
    typical: float = 2.0  # the count of the value of a record picked at random
    frequencies: dict[str, int] = Field(default_factory=dict)
    placeholders: dict[str, int] = Field(default_factory=dict)
    features: dict[str, int] = Field(default_factory=dict)  # text: how many records hold each common word and trigram

    @property
    def column(self) -> str:
        """Its column in a frame of features."""
        return f":{self.name}"


class Circle(BaseModel):
    """A way in which different entities agree on several fields at once, as relatives do."""

    name: str
    odds: float  # of a pair being of this kind, against being strangers
    shares: dict[str, float]  # each field's chance of agreeing as it would in a match
    # It holds only if one of these fields is filled, and none is below this level.
    apart: dict[str, int] = Field(default_factory=dict)


class Classifier(BaseModel):
    """Learned from labels. It takes the Fellegi-Sunter score and each field's weight, and gives the final score."""

    method: str
    labels: int
    loss: dict[str, float]  # each method's cross-validated log loss
    parameters: dict[str, Any]


class Linkage(BaseModel):
    """What references say of a type's records. See `linked`."""

    sharing: dict[str, float]  # by path: the chance that two records of one entity have a neighbour in common
    name_alone: float  # the most odds that agreeing on one field alone can give


class TypeModel(BaseModel):
    """The model of one entity type."""

    settings: str  # a fingerprint of the configuration that it was made for
    rows: int
    trained: bool  # false while there are too few rows: then it is made afresh on each run
    columns: dict[str, list[str]] = Field(default_factory=dict)  # that each source had, to notice new ones
    odds: float = 0.0  # of a pair being a match, against being strangers
    rules: list[list[str]] = Field(default_factory=list)  # records are compared if they share all the keys of one
    neighbours: list[str] = Field(default_factory=list)  # and with their nearest neighbours in these text fields
    circles: list[Circle] = Field(default_factory=list)
    classifier: Classifier | None = None
    linkage: Linkage | None = None
    fields: list[MatchField]


class Model(BaseModel):
    types: dict[str, TypeModel] = Field(default_factory=dict)
