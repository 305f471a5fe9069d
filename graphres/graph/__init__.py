"""The members and edges that should exist (`model`, `build`), and how they differ from the last run's (`diff`)."""
