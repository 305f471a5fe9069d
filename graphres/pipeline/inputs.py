"""find: what a run has to work from. That is each source's files, and the journal."""

import glob
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime

from graphres.config import Config, LinksSource
from graphres.core.errors import GraphresError, suggestion
from graphres.core.s3 import is_s3
from graphres.ledger import Inbox, Ledger
from graphres.model.manifest import SourceState, fingerprint
from graphres.pipeline.renames import check_no_former_name_is_reused, last_names
from graphres.publish.outputs import OUTPUT_FILES
from graphres.sources.consent import check_not_inverted
from graphres.sources.deliveries import Delivery, Finder
from graphres.sources.erased import Erased


@dataclass(frozen=True)
class Inputs:
    """Everything that a run's result depends on, besides the last run."""

    config: Config
    as_of: datetime
    version: str  # of graphres, and the user's plugins and queries
    files: dict[str, list[Delivery]]  # of each source
    finder: Finder
    inbox: Inbox
    erased: Erased
    notices: list[str]
    last_names: dict[str, str]  # of the sources that the last run had
    former_names: dict[str, list[str]]  # all that each source has had

    @property
    def renamed(self) -> dict[str, str]:
        """The last run's name for each source that has another today."""
        return {name: old for name, old in self.last_names.items() if name != old}

    def basis(self, model_file: str) -> str:
        """Return a fingerprint of these inputs with a matching model. While it stays the same, so does the result."""
        config = self.config
        ages = [kind.ttl for kind in config.types.values()]
        ages += [source.retention for source in config.of_kind(LinksSource).values()]
        return fingerprint(
            config.to_manifest(),
            list(config.sources),
            {name: [file.content for file in files] for name, files in self.files.items()},
            self.as_of.isoformat() if any(ages) else None,
            self.inbox.position,
            model_file,
        )

    def source_state(self, name: str) -> SourceState:
        """Return a source's files and settings, as the manifest notes them."""
        source = self.config.sources[name]
        settings = fingerprint(source.model_dump_json(exclude={"path"}), source.reader and self.version)
        contents = sorted(file.content for file in self.files[name])
        return SourceState(source.kind, source.path, contents, settings, former_names=self.former_names.get(name, []))

    def last_state(self, last: Ledger, name: str) -> SourceState | None:
        """Return what the last run noted of a source, unless it is new."""
        return last.manifest.sources[self.last_names[name]] if name in self.last_names else None

    @contextmanager
    def naming_urls(self) -> Iterator[None]:
        """Make an error about a downloaded file name its URL."""
        try:
            yield
        except GraphresError as error:
            raise type(error)(self.finder.as_urls(str(error))) from None


def find_inputs(config: Config, last: Ledger, as_of: datetime, version: str, *, allow_deletes: bool) -> Inputs:
    """Find each source's files and read the journal. No file is parsed."""
    finder = Finder(config.file.parent, last.path / "scratch" / "s3", last.manifest.fingerprints, seen={})
    notices = []
    if config.secret and "${" not in config.secret:
        notices.append(f'{config.file.name} holds the secret itself. Write secret = "${{NAME}}" instead.')
    check_not_inverted(config)
    files, states = {name: finder.find(source.path) for name, source in config.sources.items()}, last.manifest.sources
    names = last_names(config, states, files)
    former = {name: sorted({*states[old].former_names, old} - {*config.sources}) for name, old in names.items()}
    for name in config.sources:
        _check_not_outputs(config, files[name])
        if not files[name]:
            _check_path_is_known(config, name, states.get(names.get(name, "")), allow_deletes=allow_deletes)
            notices.append(f'No file matches {location_of(config, name)}, so source "{name}" brought nothing.')
    inbox = Inbox.of(last).with_todays_names({old: name for name, olds in former.items() for old in olds}, config.types)
    if inbox.erased:
        check_no_former_name_is_reused(config, states, names)
    erased = Erased.of(last.path, last.manifest, inbox.erased).for_next_run(config, names, former)
    return Inputs(config, as_of, version, files, finder, inbox, erased, notices, names, former)


def location_of(config: Config, name: str) -> str:
    """Return a source's path as a message should give it."""
    path = config.sources[name].path
    return path if is_s3(path) else str(config.locate(path))


def _check_not_outputs(config: Config, files: list[Delivery]) -> None:
    """Raise if one of these files of a source is an output, which a run would overwrite."""
    output = config.locate(config.output).resolve()
    for file in files:
        if any(file.path.resolve().is_relative_to(output / name) for name in OUTPUT_FILES):
            raise GraphresError(f"{file.path} is both a source and an output. Set output to another folder.")


def _check_path_is_known(config: Config, name: str, before: SourceState | None, *, allow_deletes: bool) -> None:
    """Raise if a path that matches no file has never matched one, unless it is an empty folder awaiting events."""
    source = config.sources[name]
    local = config.locate(source.path)
    beside = [path.name for path in local.parent.iterdir()] if local.parent.is_dir() else None
    is_awaited = source.kind == "links" and glob.has_magic(local.name) and beside == []
    if not is_awaited and (before is None or (before.path != source.path and not allow_deletes)):
        raise GraphresError(
            f"No file matches {location_of(config, name)} (named in {config.place(name, 'path')}). Correct the path, "
            f"which is relative to {config.file.name}.{suggestion(local.name, beside or [])}"
        )
