"""The configuration's rules, as must-links and cannot-links."""

import polars as pl

from graphres.config import Config
from graphres.config.model import Rule
from graphres.core.components import components
from graphres.core.errors import GraphresError, suggestion
from graphres.core.frames import among
from graphres.matching.candidates import Scorer
from graphres.matching.paths import Paths
from graphres.model.graph import ENDS, NO_PAIRS, ordered_ends

MAX_GROUP = 300  # records connected by evidence, up to which a rule that forbids is tried on every pair of them


def apply_rules(config: Config, scorers: dict[str, Scorer], evidence: pl.DataFrame) -> pl.DataFrame:
    """Return (src, dst, same) under the rules that fit these records. `evidence` holds the pairs that might join."""
    ruled = ruled_fields(config, scorers, "force", strict=False)
    musts = pl.concat([NO_PAIRS, *(forced(config, rule, features)[0] for _, rule, features in ruled)])
    return with_forbidden(config, scorers, evidence, musts, None, strict=False)


def check_rules_can_hold(config: Config) -> None:
    """Raise if there are rules, but no fields for them to test."""
    if config.rules and not config.matched:
        raise GraphresError(
            f"{config.file}: the rules test records' fields, but no source of records has any. "
            "In place of `fields = {}`, list the columns that the rules name; or remove the rules."
        )


def ruled_fields(
    config: Config, scorers: dict[str, Scorer], match: str, *, strict: bool = True
) -> list[tuple[int, Rule, pl.DataFrame]]:
    """Return each rule of one sort, with its number, for each type that it fits. If `strict`, it must fit one."""
    return [
        (number, rule, features)
        for number, rule in enumerate(config.rules, 1)
        if rule.match == match
        for features in _features(config, rule, number if strict else 0, scorers)
    ]


def forced(config: Config, rule: Rule, features: pl.DataFrame) -> tuple[pl.DataFrame, int]:
    """Return a rule's must-links, and how many records were left out because too many share their values."""
    key = [f":{name}" for name in rule.same]
    usable = features.filter(pl.len().over(key) <= config.max_records).select("vid", *key)
    pairs = usable.join(usable, on=key).filter(pl.col("vid") < pl.col("vid_right"))
    return _satisfying(pairs.select(ordered_ends("vid", "vid_right")), features, rule), features.height - usable.height


def left_out(config: Config, number: int, records: int) -> list[str]:
    notice = f"Rule {number} left out {records:,} records: over {config.max_records:,} share their values."
    return [notice] if records else []


def with_forbidden(
    config: Config,
    scorers: dict[str, Scorer],
    evidence: pl.DataFrame,
    musts: pl.DataFrame,
    paths: Paths | None,
    *,
    strict: bool = True,
) -> pl.DataFrame:
    """Return (src, dst, same): the `musts`, and over them the cannot-links among records that might be joined.

    Those are the records that pairs in `evidence` and `musts` connect, or else longer `paths`.
    """
    cannots = [
        _satisfying(_connected(pl.concat([evidence, musts]), paths, features["vid"]), features, rule)
        for _, rule, features in ruled_fields(config, scorers, "forbid", strict=strict)
    ]
    rules = musts.with_columns(same=True), pl.concat([NO_PAIRS, *cannots]).with_columns(same=False)
    return pl.concat(rules).unique(ENDS, keep="last")


def _features(config: Config, rule: Rule, number: int, scorers: dict[str, Scorer]) -> list[pl.DataFrame]:
    """Return `vid` and a rule's fields, under the names that it uses, for each type that has them all."""
    frames, known = [], set()
    for scorer in scorers.values():
        fields = scorer.model.fields
        columns = {
            one.name: pl.col(field.column) for field in fields for one in field.columns if one.kind == field.kind
        }
        if names := [field for field in fields if field.kind in ("given_name", "family_name")]:
            wholes = ["full_name", *(one.name for one in names[0].columns if one.kind == "full_name")]
            columns |= dict.fromkeys(wholes, pl.concat_str((field.column for field in names), separator=" "))
        columns |= {field.name: pl.col(field.column) for field in fields}
        known |= set(columns)
        if set(columns) >= {*rule.same, *rule.different}:
            named = {f":{name}": columns[name] for name in {*rule.same, *rule.different}}
            frames.append(scorer.features.select("vid", **named).drop_nulls())
    if not frames and scorers and number:
        name = next(
            (name for name in [*rule.same, *rule.different] if name not in known), [*rule.same, *rule.different][0]
        )
        raise GraphresError(
            f'{config.file}: rule {number} names "{name}", which is not a field that records are matched on. '
            f"The fields are: {', '.join(sorted(known))}.{suggestion(name, known)}"
        )
    return frames


def _connected(evidence: pl.DataFrame, paths: Paths | None, vids: pl.Series) -> pl.DataFrame:
    """Return the pairs of `vids` that a chain of evidence could bring together; in a larger group, its direct pairs."""
    groups = components(evidence).filter(among("vid", vids)).filter(pl.len().over("label") <= MAX_GROUP)
    pairs = groups.join(groups, on="label").filter(pl.col("vid") < pl.col("vid_right"))
    distant = paths.connected(vids, MAX_GROUP) if paths else NO_PAIRS
    return pl.concat([pairs.select(ordered_ends("vid", "vid_right")), evidence, distant]).unique()


def _satisfying(pairs: pl.DataFrame, features: pl.DataFrame, rule: Rule) -> pl.DataFrame:
    both = pairs.join(features, left_on="src", right_on="vid").join(features, left_on="dst", right_on="vid", suffix="'")
    same = [pl.col(f":{name}") == pl.col(f":{name}'") for name in rule.same]
    different = [pl.col(f":{name}") != pl.col(f":{name}'") for name in rule.different]
    return both.filter(*same, *different).select(ENDS)
