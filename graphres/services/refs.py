"""Parses a REF, by which users name something: `source:id`, `identifier_type:value` or a PID."""

from graphres.config import RecordsSource
from graphres.core.errors import NotFound, suggestion
from graphres.core.scalar import trimmed
from graphres.ledger import Ledger
from graphres.model.pids import PID
from graphres.normalise.identifiers import normalise_one


def as_pid(ref: str) -> str | None:
    """Return the PID that `ref` is, or None if it names a member."""
    if ":" in ref:
        return None
    if not PID.fullmatch(ref.strip().lower()):
        raise NotFound(
            f'"{ref}" was not found: it is not a PID. Name a member as source:id or type:value, such as email:{ref}.'
        )
    return ref.strip().lower()


def member_key(ledger: Ledger, ref: str) -> tuple[str, str]:
    """Return the source and ID of the member that `ref` names. An identifier may be spelt as in any source."""
    source, _, value = map(trimmed, ref.partition(":"))
    state = ledger.manifest.sources.get(source)
    if state is None or state.kind != "records":
        config, version = ledger.config(), ledger.manifest.spelling_version
        value = normalise_one(value, source, config.normalising_only(source), config.region, version) or value
    return source, value


def not_found(ledger: Ledger, ref: str) -> NotFound:
    """Return the error for a REF that names nothing, with a hint if its source is misspelt."""
    config, source = ledger.config(), ref.partition(":")[0].strip()
    sources = sorted([*config.of_kind(RecordsSource), *config.types])
    if ":" in ref and source not in sources:
        hint = f'There is no source or identifier type "{source}"; there are: {", ".join(sources)}.'
        return NotFound(f'"{ref}" was not found. {hint}{suggestion(source, sources)}')
    error = NotFound(f'"{ref}" was not found in run {ledger.manifest.run}.')
    error.key = member_key(ledger, ref) if ":" in ref else None
    return error
