"""Follows a source that has been given another name, and drops those that have left the configuration."""

from dataclasses import replace

from graphres.config import Config
from graphres.core.errors import GraphresError
from graphres.ledger import Draft
from graphres.model import schema
from graphres.model.manifest import SourceState
from graphres.sources.deliveries import Delivery
from graphres.sources.tally import Tally

_TABLES = {"records": (schema.records, schema.covered), "links": (schema.sightings,), "matches": (schema.pairs,)}


def last_names(config: Config, states: dict[str, SourceState], files: dict[str, list[Delivery]]) -> dict[str, str]:
    """Return the name that each source had in the last run. A source that is new is left out.

    A source has been renamed if one of its kind has left the configuration that had the same path or the same files.
    """
    names = {name: name for name, one in config.sources.items() if name in states and states[name].kind == one.kind}
    for name, source in config.sources.items():
        contents = sorted(file.content for file in files[name])
        for old, state in states.items():
            is_alike = state.kind == source.kind and (
                state.path == source.path or bool(contents) & (state.files == contents)
            )
            if is_alike and name not in names and old not in config.sources and old not in names.values():
                names[name] = old
    return names


def check_no_former_name_is_reused(config: Config, states: dict[str, SourceState], names: dict[str, str]) -> None:
    """Raise if a source has a name that another has had, as their erased IDs could not be told apart."""
    for name, old in names.items():
        if states[old].kind == "records" and (reused := {*states[old].former_names} & {*config.sources} - {name}):
            raise GraphresError(
                f'{config.file}: source "{name}" was once named "{min(reused)}", and the store knows its erased '
                f'records by that name. Give the new source "{min(reused)}" another name.'
            )


def carry_tables_over(draft: Draft, states: dict[str, SourceState], names: dict[str, str]) -> dict[str, Tally]:
    """Give renamed sources' tables their new names, and drop those of removed sources. Return what those lose."""
    todays, removed, moved = {old: new for new, old in names.items()}, {}, {}
    for old, state in states.items():
        if old not in todays:
            rows = draft.count(_TABLES[state.kind][0](old))
            removed[old] = Tally(deleted=rows, lost=rows, previous=rows)
        for table in _TABLES[state.kind] if todays.get(old) != old else ():
            if old in todays and (layout := draft.layouts.get(table(old).name)):
                # A record's partition depends on its source's name, so those rows must be laid out again.
                moved[table(todays[old]).name] = (
                    replace(layout, partitioned_by=[old]) if state.kind == "records" else layout
                )
            draft.drop(table(old))
    for name, layout in moved.items():
        draft.set_layout(name, layout)
    return removed
