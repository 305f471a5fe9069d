"""A made-up catalogue of products with long descriptions, in which some are listed twice in other words."""

import numpy as np
import polars as pl

COLUMNS = ["id", "title", "brand", "description", "price"]
SYLLABLES = [a + b + c for a in "bcdfghklmnprstvw" for b in "aeiou" for c in ("", "n", "r", "l", "s", "x")]
COLOURS = ["black", "white", "red", "blue", "green", "grey", "silver", "brown"]
VOCABULARY, DESCRIPTION_WORDS, RELISTED = 30_000, 50, 0.25


def catalogue(size: int, seed: int = 1) -> pl.DataFrame:
    """Return `size` listings: COLUMNS, and each one's true `product`. Words follow Zipf's law."""
    rng = np.random.default_rng([seed, 5])
    words = np.array(["".join(rng.choice(SYLLABLES, 1 + min(rank // 150, 2))) for rank in range(VOCABULARY)])

    def drawn(start: int, stop: int, shape: int | tuple[int, int]) -> np.ndarray:
        weights = 1 / (np.arange(stop - start) + 3.0)
        return words[start + rng.choice(stop - start, shape, p=weights / weights.sum())]

    count = round(size / (1 + RELISTED))
    brands, colours = drawn(1000, 1000 + max(count // 100, 20), count), rng.choice(COLOURS, count)
    names, texts = drawn(200, 5000, (count, 3)), drawn(0, VOCABULARY, (count, DESCRIPTION_WORDS))
    numbers = rng.integers(100, 99_999, count)
    codes = [f"{name[:2].upper()}-{number}" for name, number in zip(names[:, 0], numbers, strict=True)]
    prices, rows = rng.lognormal(3.5, 1, count), []
    for at, product in enumerate([*range(count), *rng.integers(0, count, size - count)]):
        title = [brands[product].title(), *names[product], codes[product], colours[product]]
        text, price = texts[product], prices[product]
        if at >= count:  # another seller's listing
            title = [word.replace("-", "") if rng.random() < 0.5 else word for word in title if rng.random() < 0.9]
            text, price = np.roll(text[rng.random(len(text)) < 0.7], rng.integers(20)), price * rng.uniform(0.9, 1.1)
        brand = brands[product].title() if rng.random() < 0.85 else None
        rows.append((" ".join(title), brand, " ".join(text).capitalize() + ".", f"{price:.2f}", product))
    listings = pl.DataFrame(rows, [*COLUMNS[1:], "product"], orient="row")[rng.permutation(size)]
    return listings.with_row_index("id", 1)
