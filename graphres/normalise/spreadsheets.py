"""What a spreadsheet does to a value: it guards text, rounds long numbers, and writes errors in their place."""

import polars as pl

from graphres.core.scalar import EagerValues, Values, change_where, where
from graphres.normalise.word_lists import word_lists

SCIENTIFIC = r"[+-]?[0-9](?:[.,][0-9]+[eE]\+?|[eE]\+)[0-9]{1,3}"  # not "12e45678" or "1e5", which are hexadecimal
GUARDS = ("'", '="')  # by which a value may start
_EXACT_DIGITS = 15  # that floating point keeps
# In every language, most errors look like #REF!, #¿NOMBRE?, #DIV/0! or #N/D. A column that is too narrow shows ####.
_ERROR = rf"^(?:#[^0-9]{{2,24}}(?:/0)?[!?]|#[^0-9]/[^0-9]|{'|'.join(word_lists('placeholders')['errors'])})$"


def is_error(text: Values) -> Values:
    """Test for a spreadsheet's error, such as #REF!, #NV or #ЗНАЧ!."""
    return text.str.contains(_ERROR)


def is_rounded(text: EagerValues) -> EagerValues:
    """Test for a number such as 1.23457E+15, which has lost digits. 1.2345678901E10 still has them all."""

    def if_short_of_digits(number: EagerValues) -> EagerValues:
        decimals = number.str.extract(r"[.,]([0-9]+)").fill_null("").str.len_bytes()
        exponent = number.str.extract(r"([0-9]+)$").cast(pl.Int64)
        return where((decimals < exponent) | (exponent >= _EXACT_DIGITS), number)

    is_scientific = text.str.contains(f"^{SCIENTIFIC}$")
    return is_scientific & ~change_where(is_scientific, text, if_short_of_digits).is_null()


def unguarded(text: EagerValues) -> EagerValues:
    """Return 0071 for '0071, '0071' and ="0071", by which an export stops a spreadsheet from making it a number."""
    is_guarded = text.str.starts_with(GUARDS[0]) | text.str.starts_with(GUARDS[1])
    return change_where(is_guarded, text, lambda rest: rest.str.replace(r"""^'\s*(.*?)'?$|^="(.*)"$""", "${1}${2}"))
