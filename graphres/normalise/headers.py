"""What a column's name hints that it holds, in any of the languages of `data/languages/`."""

import re
from functools import cache

from graphres.normalise.languages import table_as_written
from graphres.normalise.text import as_words

_UNSPACED = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")  # scripts with no gaps between words
LONG = 7  # letters: a phrase so long is also looked for inside a longer word, as in "kundenvorname"


def header_words(name: str) -> str:
    """Return a column's name as folded words: "birthDate2" is "birth date 2". Of a URI, take the last part."""
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[a-zA-Z])(?=\d)|(?<=\d)(?=[a-zA-Z]{2})", " ", name)
    parted = re.sub(r"^https?://.*[/#]", "", parted)
    return as_words([parted])[0]


def hints_in(name: str) -> set[str]:
    """Return the keys of the `headers` lists that have a phrase of this name.

    A phrase inside a longer one that is also found does not count, so "first name" does not hint at "name". A town is
    given as a "place".
    """
    spaced, found = f" {header_words(name)} ", list[tuple[str, str]]()
    squeezed, is_unspaced = spaced.replace(" ", ""), bool(_UNSPACED.search(name))
    for hint, phrase in _phrases():
        joined = phrase.replace(" ", "")
        if not phrase.isascii():
            is_found = phrase == name.strip() or (len(phrase) > 1 and phrase in name)
        elif is_unspaced:
            is_found = len(phrase) > 1 and phrase in re.findall("[a-z]+", name.lower())
        else:
            is_found = f" {phrase} " in spaced or joined == squeezed or (len(joined) >= LONG and joined in squeezed)
        if is_found:
            found.append(("place" if hint == "town" else hint, joined))
    return {hint for hint, phrase in found if not any(phrase in other != phrase for _, other in found)}


@cache
def _phrases() -> list[tuple[str, str]]:
    """Return (hint, phrase). Phrases are folded, except in scripts where folding makes different words alike."""
    written = [(hint, phrase) for hint, phrases in table_as_written("headers").items() for phrase in phrases]
    folded = as_words(phrase for _, phrase in written)
    return [(hint, raw if _UNSPACED.search(raw) else plain) for (hint, raw), plain in zip(written, folded, strict=True)]
