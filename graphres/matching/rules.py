"""The configuration's rules, as must-links and cannot-links."""

import numpy as np
import polars as pl

from graphres.config import Config
from graphres.config.model import Rule
from graphres.errors import GraphresError, suggestion
from graphres.graph.model import ENDS, RULES, ordered_ends
from graphres.matching.candidates import Scorer

MAX_GROUP = 300  # records connected by evidence, up to which a rule that forbids is tried on every pair of them


def apply_rules(
    config: Config, scorers: dict[str, Scorer], evidence: pl.DataFrame, notices: list[str], *, strict: bool = True
) -> pl.DataFrame:
    """(src, dst, same). `evidence` holds the pairs of records that match or share an identifier. Forbidding wins.

    If `strict`, a rule whose fields no type has is an error.
    """
    found = {"force": [pl.DataFrame(schema=RULES).select(ENDS)], "forbid": [pl.DataFrame(schema=RULES).select(ENDS)]}
    for number, rule in sorted(enumerate(config.rules, 1), key=lambda entry: entry[1].match != "force"):
        for features in _features(config, rule, number if strict else 0, scorers):
            if rule.match == "force":
                pairs, skipped = _sharing(features, rule, config.max_records)
                if skipped:
                    notices.append(
                        f"Rule {number} left out {skipped:,} records: over {config.max_records:,} share their values."
                    )
            else:
                pairs = _connected(pl.concat([evidence, *found["force"]]), features["vid"])
            found[rule.match].append(_satisfying(pairs, features, rule))
    rules = [pl.concat(found[match]).with_columns(same=match == "force") for match in ("force", "forbid")]
    return pl.concat(rules).unique(ENDS, keep="last")


def _features(config: Config, rule: Rule, number: int, scorers: dict[str, Scorer]) -> list[pl.DataFrame]:
    """For each type that has all the rule's fields: vid, and those fields under the names that the rule uses."""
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


def _sharing(features: pl.DataFrame, rule: Rule, most: int) -> tuple[pl.DataFrame, int]:
    key = [f":{name}" for name in rule.same]
    usable = features.filter(pl.len().over(key) <= most).select("vid", *key)
    pairs = usable.join(usable, on=key).filter(pl.col("vid") < pl.col("vid_right"))
    return pairs.select(ordered_ends("vid", "vid_right")), features.height - usable.height


def _connected(evidence: pl.DataFrame, vids: pl.Series) -> pl.DataFrame:
    """The pairs of `vids` that a chain of evidence could bring together; in a larger group, its direct pairs."""
    from scipy.sparse import coo_array, csgraph

    ends = pl.concat([evidence["src"], evidence["dst"]]).unique().sort()
    rows = tuple(ends.search_sorted(evidence[end]).to_numpy() for end in ENDS)
    _, labels = csgraph.connected_components(
        coo_array((np.ones(evidence.height), rows), (len(ends), len(ends))), directed=False
    )
    groups = pl.DataFrame({"vid": ends, "group": labels}).filter(pl.col("vid").is_in(vids.implode()))
    groups = groups.filter(pl.len().over("group") <= MAX_GROUP)
    pairs = groups.join(groups, on="group").filter(pl.col("vid") < pl.col("vid_right"))
    return pl.concat([pairs.select(ordered_ends("vid", "vid_right")), evidence]).unique()


def _satisfying(pairs: pl.DataFrame, features: pl.DataFrame, rule: Rule) -> pl.DataFrame:
    both = pairs.join(features, left_on="src", right_on="vid").join(features, left_on="dst", right_on="vid", suffix="'")
    same = [pl.col(f":{name}") == pl.col(f":{name}'") for name in rule.same]
    different = [pl.col(f":{name}") != pl.col(f":{name}'") for name in rule.different]
    return both.filter(*same, *different).select(ENDS)
