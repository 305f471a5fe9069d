"""One record at a time gives what a column of them gives."""

import os
import random
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphres.config import IdentifierType
from graphres.core.scalar import SingleValue, trimmed
from graphres.demo.messy import COLUMNS, messy_records
from graphres.ledger.ledger import Ledger
from graphres.matching import blocking
from graphres.matching.candidates import Scorer
from graphres.matching.compare import Records, compare_rows
from graphres.matching.features import build_features, features_of_row
from graphres.matching.kinds import KINDS, TEXT_KINDS
from graphres.matching.rows import RowScorer
from graphres.matching.weigh import NO_EVIDENCE
from graphres.model import schema
from graphres.model.matching import Column, MatchField
from graphres.normalise.identifiers import normalise, normalise_one

WORDS = """Bob|Robert|Ann|Anne|Lee|Jr|Dr.|O'Hare|José|Müller|王伟|Иван|12|12a|007|1.0|1,5|1.234,50|-1|0|N/A|null
Elm|Street|St|Apt 4|north|The|Inc.|and|KX-TS108/W|10x20cm|ann@example.org|Ann2@Example.ORG|<a@b.co>|test@x.org
(202) 555-0143|x12|41.88, -87.63|www.example.org/a|a@b.co; c@d.co|#2|a.b+c@gmail.com|Mrs|Nguyễn Văn|Hauptstraße
+44 20 7946 0958|1990-04-03|1990-02-30|3 Apr 1990|04/03/90|2050-01-01|10.0.0.1|::1|010.1.1.1:80|ABCDEF012345|f|woman"""
PIECES = [*WORDS.replace("\n", "|").split("|"), ",", "-", "\n", "\t", "$1", "\\", "{{x}}"]
TEXTS = st.lists(st.sampled_from(PIECES), min_size=1, max_size=4).flatmap(
    lambda pieces: st.sampled_from([" ".join(pieces), "".join(pieces)])
)
# Characters on which Python and Polars disagree: spaces, word characters, digits, letter case and Unicode versions.
ODD = "\x00\x0b\x1c\x1f\x7f\x85\xa0\r\n²½\u0301\u200d\u203f\u2028\ufeffİıſΣẞ\u212a٣Ⓐ\u1c89\U00011f50\U0001e4ec"
QUICK = settings(max_examples=8, derandomize=True, deadline=None, database=None)


def odd_texts(count, seed=1):
    """Return ordinary values, each with an ODD character put in somewhere."""
    rng = random.Random(seed)
    cuts = ((piece, rng.randint(0, len(piece))) for piece in rng.choices(PIECES, k=count))
    return [piece[:at] + rng.choice(ODD) + piece[at:] for piece, at in cuts]


def fields_of_every_kind(texts):
    fields = [
        MatchField(
            name=kind,
            kind=kind,
            columns=[Column(source="s", name=kind, kind=kind.replace("row", "text"), date_order="mdy", region="US")],
        )
        for kind in KINDS
        if kind not in (*TEXT_KINDS, "row") or texts
    ]
    fields[0].columns.append(Column(source="s", name="whole", kind="full_name"))
    fields[0].swaps_with = fields[2].name
    return fields


@pytest.mark.parametrize("with_texts", [False, True])
@QUICK
@given(st.lists(TEXTS, min_size=15, max_size=15), st.integers())
def test_features_and_levels(with_texts, texts, seed):
    fields, rng, values = (
        fields_of_every_kind(with_texts),
        random.Random(seed),
        [*texts, *PIECES, *odd_texts(40, seed), None],
    )
    rows = []
    for _ in range(20):
        row = {f":{name}": rng.choice(values) for name in [*KINDS, "whole"]}
        slips = {name: text[:2] + text[3:] if text and rng.random() < 0.6 else text for name, text in row.items()}
        rows += [row, slips]
    frame = pl.DataFrame(rows).with_columns(vid=pl.int_range(pl.len()), id=pl.lit(""))
    features = build_features(fields, {"s": frame})[0].drop("vid")
    singly = [features_of_row(fields, "s", row) for row in rows]
    assert singly == features.to_dicts()
    for a in range(0, len(rows), 8):
        others = [a + 1, *rng.sample(range(len(rows)), 5)]
        batch = Records(fields, features, 1000).compare(pl.DataFrame({"a": [a] * 6, "b": others}))
        alone = compare_rows(fields, 1000, singly[a], [singly[b] for b in others])
        assert np.array_equal(alone.levels, batch.levels) and np.array_equal(alone.conflicts, batch.conflicts)


@pytest.mark.parametrize("kind", ["email", "phone", "ip", "device", "address", "card"])
def test_identifiers(kind):
    rng, blocked = random.Random(1), IdentifierType(blocked=["Elm", "ann@example.org"])
    texts = [*PIECES, *(rng.choice(["", " "]).join(rng.sample(PIECES, 2)) for _ in range(300)), "a" * 1001]
    texts += odd_texts(200)
    for _, raw, value, _ in normalise(pl.Series(texts), kind, blocked, "US").iter_rows():
        assert normalise_one(raw, kind, blocked, "US") == value, raw


@settings(QUICK, max_examples=60)
@given(st.text(), st.sampled_from(PIECES), st.text(ODD + "a@. ", max_size=3))
def test_arbitrary_text(anything, piece, odd):
    texts = pl.Series([anything, odd + piece, piece + odd, piece[:2] + anything + piece[2:]])
    assert [*map(trimmed, texts)] == texts.str.strip_chars().to_list()
    for kind in ("email", "phone", "address", "card"):
        for _, raw, value, _ in normalise(texts, kind, IdentifierType(), "US").iter_rows():
            assert normalise_one(raw, kind, IdentifierType(), "US") == value


@pytest.mark.parametrize("data", ["generated", "historical_50k"])
def test_blocks_and_scores_with_a_trained_model(local, data):
    if data == "generated":
        rows = messy_records(1500).select(COLUMNS)
    elif folder := os.environ.get("GRAPHRES_DATA"):
        rows = pl.read_csv(Path(folder) / data / "people.csv", infer_schema=False, n_rows=1500)
        rows = rows.rename({rows.columns[0]: "id"})
    else:
        pytest.skip("GRAPHRES_DATA names no folder of labelled sets")
    local.records(rows.to_dicts(), fields=None)
    local.run()
    ledger = Ledger.open(local.store)
    batch = Scorer(ledger.model().types["person"], ledger.table(schema.features("person")), set())
    by_vid = {row["vid"]: row for row in batch.features.to_dicts()}
    for pair in batch.score(batch.candidates().sample(400, seed=1)).to_dicts():
        weighed = RowScorer(batch).weigh(by_vid[pair["src"]], [by_vid[pair["dst"]]])
        assert (weighed.score[0], weighed.evidence()[0] == NO_EVIDENCE) == (pair["score"], pair["evidence"] is None)
    hashes = blocking.key_hashes(batch.model.fields, batch.features.head(100))
    expected = pl.DataFrame({str(n): blocking.block_of(hashes, rule) for n, rule in enumerate(batch.model.rules)})
    found = [
        blocking.blocks_of_row(batch.model.fields, batch.model.rules, row)
        for row in batch.features.head(100).to_dicts()
    ]
    assert found == [[[] if block is None else [block] for block in row] for row in expected.rows()]


def test_a_text_method_with_no_python_twin_is_left_to_polars():
    assert SingleValue("gb82 west").str.to_uppercase().value == "GB82 WEST"
