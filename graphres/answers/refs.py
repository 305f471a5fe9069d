"""A REF: `source:id`, `identifier_type:value` or a PID."""

import polars as pl

from graphres.config import IdentifierType
from graphres.errors import GraphresError, suggestion
from graphres.ledger.ledger import Ledger
from graphres.ledger.pids import PID
from graphres.normalise.identifiers import normalise


def as_pid(ref: str) -> str | None:
    """The PID that `ref` is, or None if it names a member."""
    if ":" in ref:
        return None
    if not PID.fullmatch(ref.strip().lower()):
        raise GraphresError(
            f'"{ref}" was not found: it is not a PID. Name a member as source:id or type:value, such as email:{ref}.'
        )
    return ref.strip().lower()


def member_key(ledger: Ledger, ref: str) -> tuple[str, str]:
    """The source and ID of the member that `ref` names. An identifier may be spelt as in any source."""
    source, _, value = (part.strip() for part in ref.partition(":"))
    state = ledger.manifest.sources.get(source)
    if state is None or state.kind != "records":
        found = normalise(pl.Series([value]), source, IdentifierType(), ledger.manifest.region)
        value = found["value"][0] or value
    return source, value


def not_found(ledger: Ledger, ref: str, sources: list[str]) -> GraphresError:
    source = ref.partition(":")[0].strip()
    if ":" in ref and source not in sources:
        hint = f'There is no source or identifier type "{source}"; there are: {", ".join(sorted(sources))}.'
        return GraphresError(f'"{ref}" was not found. {hint}{suggestion(source, sources)}')
    return GraphresError(f'"{ref}" was not found in run {ledger.manifest.run}.')
