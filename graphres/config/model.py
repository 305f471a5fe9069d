"""The shape of graphres.toml. docs/configuration.md describes every key."""

from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator

from graphres.config.identifiers import BUILT_IN, IdentifierType
from graphres.config.sources import Consent, LinksSource, MatchesSource, RecordsSource, Source
from graphres.config.values import Count, Name, Section, Text, check_threshold, folded
from graphres.core.errors import suggestion
from graphres.core.plugins import Kind
from graphres.core.s3 import is_s3
from graphres.model.terms import ColumnKind, Shared

S = TypeVar("S", RecordsSource, LinksSource, MatchesSource)


class Rule(Section):
    """Two records that agree in all the fields `same`, and differ in all of `different`, must match or must not."""

    match: Literal["force", "forbid"]
    same: list[Text] = Field(default_factory=list)
    different: list[Text] = Field(default_factory=list)

    @model_validator(mode="after")
    def _check_conditions(self) -> Self:
        if not self.same and (self.match == "force" or not self.different):
            raise ValueError("a rule that forces needs `same`, and one that forbids needs `same` or `different`")
        return self


class FieldSettings(Section):
    """How one field is blended, normalised, blocked and compared.

    Each setting names a built-in function or a plugin.
    """

    blend: Text = "most_frequent"
    normaliser: Text | None = None
    blocker: Text | None = None
    comparison: Text | None = None


Phrases = Annotated[list[Text], Field(max_length=100_000)]


class Words(Section):
    """The [words] table: additions to the built-in lists of words. Letter case, accents and punctuation aside."""

    nicknames: list[Phrases] = Field(default_factory=list)  # each list has given names that stand for one another
    synonyms: list[Phrases] = Field(default_factory=list)  # each list has words or phrases that mean the same
    titles: Phrases = Field(default_factory=list)
    legal_forms: Phrases = Field(default_factory=list)
    placeholders: Phrases = Field(default_factory=list)
    headers: dict[ColumnKind, Phrases] = Field(default_factory=dict)  # the names of columns of each kind


_DEFAULT_FIELD = FieldSettings()
RankOrder = Annotated[list[Text], Field(min_length=2, max_length=1000)]


class Rank(Section):
    """The [rank] table: each relation's factor in PopRank, and lists of REFs by popularity to fit the others to."""

    factors: dict[Text, Annotated[float, Field(ge=0, le=1e6)]] = Field(default_factory=dict)  # by relation
    order: Annotated[list[RankOrder], Field(max_length=1000)] = Field(default_factory=list)

    @field_validator("order", mode="before")
    @classmethod
    def _wrap_single_order(cls, value: object) -> object:
        return [value] if isinstance(value, list) and value and isinstance(value[0], str) else value


Share = Annotated[float, Field(gt=0, le=1)]


class GuardLimits(Section):
    """The [guard] table: how much a run may change before it is held. A share of 1 is no limit."""

    min_entities: Count = 20  # a change to fewer is never held
    changed: Share = 0.015  # of known entities that merge, split or retire; and of records that become someone else
    growth: Annotated[float, Field(ge=1)] = 2  # of the largest entity, as a factor
    deleted: Share = 0.02  # of a source's records
    altered: Share = 0.1  # of a source's records that get another name or identifier, or turn their consent to yes
    blanked: Share = 0.5  # of those that had a name or identifier, and have none
    opt_outs: Share = 0.05  # that are lifted or lost


class Settings(Section):
    """Everything that graphres.toml says."""

    store: Text = ".graphres"
    output: Text = "out"
    engine: Text = "embedded"
    region: str = "US"
    secret: str | None = Field(default=None, repr=False)  # `${NAME}` is left as it is until a run needs it
    shared: Shared = "most"
    max_records: Count = 100  # an identifier on more records is a hub
    threshold: Annotated[float, AfterValidator(check_threshold)] = 0.5  # the least probability of a match
    sources: Annotated[dict[Name, Annotated[Source, Field(discriminator="kind")]], Field(min_length=1)]
    identifiers: dict[Name, IdentifierType] = Field(default_factory=dict)
    rules: list[Rule] = Field(default_factory=list)
    kinds: dict[Text, ColumnKind] = Field(default_factory=dict)  # by field, in place of the inferred kind
    fields: dict[Text, FieldSettings] = Field(default_factory=dict)
    words: Words = Words()
    rank: Rank = Rank()
    guard: GuardLimits = GuardLimits()
    exporters: dict[Text, Text] = Field(default_factory=dict)  # by a file's extension
    queries: dict[Text, Text] = Field(default_factory=dict)  # by query name: a file to run in its place

    @field_validator("region")
    @classmethod
    def _check_region(cls, region: str) -> str:
        import phonenumbers

        if region.upper() not in phonenumbers.SUPPORTED_REGIONS:
            raise ValueError('use a two-letter ISO country code, such as "US" or "GB"')
        return region.upper()

    @field_validator("output", "store")
    @classmethod
    def _check_folder(cls, folder: str, about: ValidationInfo) -> str:
        """Refuse a URL, except for an `output` on S3."""
        allows_s3 = about.field_name == "output"
        if "://" in folder and not (allows_s3 and is_s3(folder)):
            raise ValueError("use a local folder or an s3:// URL" if allows_s3 else "use a local folder")
        return folder

    @model_validator(mode="after")
    def _check_cross_references(self) -> Self:
        """Check that the names which one table uses are defined in another, and do not clash."""
        for name in self.sources:
            if name in self.types:
                raise ValueError(f'"{name}" names both a source and an identifier type. Rename the source')
        for name in self.identifiers:
            if name not in self.types and name not in BUILT_IN:
                hint = suggestion(name, self.types)
                raise ValueError(f"no source has identifiers of the type in [identifiers.{name}].{hint}")
        records = self.of_kind(RecordsSource)
        for name, pointing in records.items():
            for target in set(pointing.references.values()) - set(records):
                hint = suggestion(target, records)
                raise ValueError(f'sources.{name}.references names "{target}", which is not a records source.{hint}')
        for relation in set(self.rank.factors) - set(self.relations):
            hint = suggestion(relation, self.relations)
            raise ValueError(f'rank.factors names "{relation}", which is in no references.{hint}')
        for name, source in self.of_kind(MatchesSource).items():
            for side in source.records:
                if side not in records:
                    hint = suggestion(side, records)
                    raise ValueError(f'sources.{name}.records names "{side}", which is not a records source.{hint}')
            if source.left == source.right:
                raise ValueError(f"sources.{name}.left and .right name the same column. Name one for each side")
        return self

    def of_kind(self, kind: type[S]) -> dict[str, S]:
        """Return the sources of one class, by name."""
        return {name: source for name, source in self.sources.items() if isinstance(source, kind)}

    def field(self, name: str) -> FieldSettings:
        """Return a field's settings, or the defaults. Names are compared after `folded`."""
        return next((one for key, one in self.fields.items() if folded(key) == folded(name)), _DEFAULT_FIELD)

    def normalising_only(self, type_name: str) -> IdentifierType:
        """Return settings that only normalise a type of identifier, and block nothing. The type need not be in use."""
        return IdentifierType(normaliser=self.identifiers.get(type_name, IdentifierType()).normaliser)

    @property
    def cut(self) -> int:
        """The threshold as a score. A pair that scores this or more is evidence for a merge."""
        from graphres.model.scores import cut_of  # with Polars, which reading the settings does without

        return cut_of(self.threshold)

    @cached_property
    def relations(self) -> list[str]:
        """The names of all the columns that hold references, sorted."""
        return sorted({column for source in self.of_kind(RecordsSource).values() for column in source.references})

    @cached_property
    def plugins(self) -> list[tuple[Kind, str]]:
        """The kind and name of every function that the settings name, except exporters, which no run uses."""
        named: list[tuple[Kind, str | None]] = [("reader", source.reader) for source in self.sources.values()]
        named += [("normaliser", one.normaliser) for one in self.identifiers.values()]
        for one in self.fields.values():
            named += [("blender", one.blend), ("normaliser", one.normaliser)]
            named += [("blocker", one.blocker), ("comparison", one.comparison)]
        return [(kind, name) for kind, name in named if name]

    @cached_property
    def matched(self) -> dict[str, list[str]]:
        """For each entity type, its sources that take part in fuzzy matching."""
        types: dict[str, list[str]] = {}
        for name, source in self.of_kind(RecordsSource).items():
            if source.fields != {}:
                types.setdefault(source.type, []).append(name)
        return types

    @cached_property
    def consents(self) -> dict[str, Consent]:
        """The consent column of each source that has one."""
        sources = {name: source for name, source in self.sources.items() if not isinstance(source, MatchesSource)}
        return {name: source.consent for name, source in sources.items() if source.consent}

    @cached_property
    def duplicate_free(self) -> set[str]:
        """The names of the sources in which no two records are one entity."""
        return {name for name, source in self.of_kind(RecordsSource).items() if source.duplicate_free}

    def duplicate_free_of(self, type_name: str) -> set[str]:
        """Return those of them that take part in matching an entity type."""
        return self.duplicate_free & set(self.matched[type_name])

    @cached_property
    def household_types(self) -> set[str]:
        """The types of identifier that belong to a household, and not to one of its people."""
        return {name for name, settings in self.types.items() if settings.level == "household"}

    @cached_property
    def types(self) -> dict[str, IdentifierType]:
        """Every identifier type that a source uses: the file's settings over the built-in ones."""
        sources = [source for source in self.sources.values() if not isinstance(source, MatchesSource)]
        types = {}
        for name in sorted({name for source in sources for name in source.identifiers.values()}):
            given = self.identifiers.get(name, IdentifierType()).model_dump(exclude_unset=True)
            types[name] = IdentifierType().model_copy(update={"shared": self.shared, **BUILT_IN.get(name, {}), **given})
        return types


class Config(Settings):
    """The settings, and the file that their paths are relative to."""

    file: Path

    @classmethod
    def from_manifest(cls, settings: dict[str, Any]) -> Self:
        """Rebuild a configuration from what `to_manifest` returned.

        Its `file` is a placeholder, so `locate` is of no use.
        """
        return cls.model_validate({**settings, "file": "graphres.toml"})

    def to_manifest(self) -> dict[str, Any]:
        """Return the settings that a run's result depends on, as JSON values for the manifest."""
        local = {"file", "store", "output", "engine", "secret", "exporters", "guard"}
        return self.model_dump(mode="json", exclude_unset=True, exclude=local) | {"region": self.region}

    def locate(self, path: str) -> Path:
        """Return where a path in the configuration leads: relative to its file, with ~ expanded."""
        return self.file.parent / Path(path).expanduser()

    def owns(self, path: Path) -> bool:
        """Return whether writing to `path` would change the store or a source."""
        patterns = (str(self.locate(source.path).resolve()) for source in self.sources.values())
        path = path.resolve()
        return path.is_relative_to(self.locate(self.store).resolve()) or any(map(path.match, patterns))

    def place(self, source: str, key: str) -> str:
        """Return where a source's setting is written, for error messages: "graphres.toml, sources.crm.id"."""
        return f"{self.file.name}, sources.{source}.{key}"
