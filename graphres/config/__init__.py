"""graphres.toml: its shape (`model`), the `sources`, the identifier types (`identifiers`) and reading it (`load`)."""

from graphres.config.identifiers import IdentifierType
from graphres.config.load import load_config
from graphres.config.model import Config
from graphres.config.sources import LinksSource, MatchesSource, RecordsSource, Source

__all__ = ["Config", "IdentifierType", "LinksSource", "MatchesSource", "RecordsSource", "Source", "load_config"]
