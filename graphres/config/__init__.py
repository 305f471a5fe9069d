"""graphres.toml: its shape (`model`), the identifier types (`identifiers`) and reading it (`load`)."""

from graphres.config.identifiers import IdentifierType
from graphres.config.load import load_config
from graphres.config.model import Config, LinksSource, MatchesSource, RecordsSource, Source

__all__ = ["Config", "IdentifierType", "LinksSource", "MatchesSource", "RecordsSource", "Source", "load_config"]
