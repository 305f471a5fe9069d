"""The matching model, as it stands in the store: readable JSON, frozen until it is retrained."""

from typing import Any

from pydantic import AliasChoices, BaseModel, Field

from graphres.model.terms import ColumnKind, DateOrder, FieldKind

METHOD = 2  # of normalising and scoring. A model that an earlier one made is trained again by the next run


class Column(BaseModel):
    """A source's column, and how to read it."""

    source: str
    name: str
    kind: ColumnKind
    date_order: DateOrder | None = None
    family_first: bool = False  # of whole names, such as "Lee Ann"
    region: str = "US"  # of phones


class Level(BaseModel):
    """One degree of agreement between two values."""

    name: str
    m: float  # its chance between two records of one entity
    u: float  # and between records of two


class Dependence(BaseModel):
    """Says that a field mostly agrees when another does, even between strangers, as a town does with a postcode."""

    on: str  # the other field
    chance: float  # that it agrees then


class MatchField(BaseModel):
    """One thing that records are compared on."""

    name: str
    kind: FieldKind
    columns: list[Column]  # within a source, the first that is filled counts
    is_title: bool = False  # it is what a record is called, if not a person's name
    swaps_with: str | None = None  # a field whose value people put in this one's place

    # From the configuration.
    normaliser: str | None = None
    blocker: str | None = None
    comparison: str | None = None
    region: str = ""  # for that normaliser
    synonyms: dict[str, str] = Field(default_factory=dict)  # words to replace, and with what
    fillers: list[str] = Field(default_factory=list)  # values that count as blank
    nicknames: list[str] = Field(default_factory=list)  # each has names that stand for one another

    # Learned from the records.
    levels: list[Level] = Field(default_factory=list)
    depends: Dependence | None = None
    of_a_group: bool = False  # different people share a value, as colleagues do their firm's account number
    repeats: bool = False  # an ID: records share values, so it names the entity and not the row
    marks_variants: bool = False  # things of one title that differ in it, as in size or brand, are two things
    often_wrong: bool = False  # sex: it often differs between records of one name and birth date
    filled: float = 0.0  # the share of records that had a value, to notice drift
    duplicated: float = 0.9  # of the pairs that share a rare value, the share that are one entity
    rare: float = 2.0  # the count of a value that is not in `frequencies`
    typical: float = 2.0  # the count of the value of a record picked at random
    equivalents: dict[str, str] = Field(default_factory=dict)  # values of one source, and another's for the same
    # These map values to how many records hold them.
    frequencies: dict[str, int] = Field(default_factory=dict)  # the common values
    placeholders: dict[str, int] = Field(default_factory=dict)  # so common that they count as blank
    of_one_entity: dict[str, int] = Field(default_factory=dict)  # common only because one entity has many records
    features: dict[str, int] = Field(default_factory=dict)  # text: the common words and trigrams

    @property
    def column(self) -> str:
        """Its column in a frame of features."""
        return f":{self.name}"


class NonMatchClass(BaseModel):
    """A way in which different entities agree on several fields at once, as relatives do."""

    name: str
    odds: float  # of a pair being of this class, against being strangers
    shares: dict[str, float]  # each field's chance of agreeing as it would in a match
    # It holds only if one of these fields is filled, and none is below this level.
    apart: dict[str, int] = Field(default_factory=dict)
    crowded_out: bool = False  # it does not hold between a record and those of another, duplicate-free source


class RowWeights(BaseModel):
    """How the likeness of two whole rows counts. See `matching.row_cuts`."""

    cut: float  # the likeness at which it is neither for nor against, for rows of one source
    cut_between: float  # for rows of two
    cut_across: float  # and where one of those is duplicate-free
    cut_alone: float | None = None  # from which it is enough between two sources, if the fields miss such pairs
    is_lone: bool = False  # the row is one text
    has_variants: bool = False  # and most entities have many


class Classifier(BaseModel):
    """Learned from labels. It takes the unsupervised score and each field's weight, and gives the final score."""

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

    settings: str  # a fingerprint of the configuration and the METHOD that it was made for
    rows: int  # that it was fitted to
    surplus: int = 0  # further ones, which were left out as near copies of those
    trained: bool  # false while there are too few rows: then it is made afresh on each run
    columns: dict[str, list[str]] = Field(default_factory=dict)  # that each source had, to notice new ones
    duplicate_free: list[str] = Field(default_factory=list)  # the sources that are said to be, or seem to be
    odds: float = 0.0  # of a pair being a match, against being strangers
    rules: list[list[str]] = Field(default_factory=list)  # records are compared if they share all the keys of one
    neighbours: list[str] = Field(default_factory=list)  # and with their nearest neighbours in these text fields
    non_matches: list[NonMatchClass] = Field(default=[], validation_alias=AliasChoices("non_matches", "circles"))
    row: RowWeights | None = None  # if so, the last field is the whole row
    doubts: list[str] = Field(default_factory=list)  # what the self-check found
    classifier: Classifier | None = None
    linkage: Linkage | None = None
    fields: list[MatchField]


class Model(BaseModel):
    types: dict[str, TypeModel] = Field(default_factory=dict)
