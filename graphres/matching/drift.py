"""Notices when the data is no longer what a frozen model was trained on."""

from collections.abc import Mapping

import polars as pl

from graphres.model.matching import TypeModel

GROWTH = 3  # times as many rows, or as few
SHIFT = 0.2  # of the records: in how many have a field, or have one of its common values


def has_outgrown(model: TypeModel, rows: int) -> bool:
    return rows > (model.rows + model.surplus) * GROWTH


def drift_sample(features: pl.LazyFrame, rows: int) -> pl.DataFrame:
    return features.filter(pl.col("vid") % max(1, rows // 20_000) == 0).collect()


def drift(
    type_name: str, model: TypeModel, sample: pl.DataFrame, rows: int, records: Mapping[str, pl.LazyFrame]
) -> list[str]:
    """Return a notice if a type's `rows` records, of which `sample` has some features, have drifted from its model."""
    signs = []
    if has_outgrown(model, rows) or rows * GROWTH < model.rows + model.surplus:
        signs.append(f"it was trained on {model.rows + model.surplus:,} records, and there are {rows:,}")
    for name, table in records.items():
        if new := sorted(set(table.collect_schema()) - set(model.columns.get(name, []))):
            signs.append(f'source "{name}" has a new column, "{new[0][1:]}"')
    for field in model.fields if sample.height else []:
        values = sample[field.column]
        filled = values.count() / sample.height
        common = (
            values.is_in(pl.Series(list(field.frequencies), dtype=pl.String).implode())
            .fill_null(False)
            .to_numpy()
            .mean()
        )
        if abs(filled - field.filled) > SHIFT:
            signs.append(f"{field.name} was filled in {field.filled:.0%} of records, and now is in {filled:.0%}")
        elif sum(field.frequencies.values()) / model.rows - common > SHIFT:
            signs.append(f"the common values of {field.name} have changed")
    if not signs:
        return []
    return [
        f"The {type_name} records have drifted from the model: {'; '.join(signs)}. Consider `graphres run --retrain`."
    ]
