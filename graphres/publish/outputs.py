"""The files that each run leaves in the output folder."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from graphres import files
from graphres.errors import GraphresError
from graphres.ledger.ledger import Ledger
from graphres.ledger.schema import OUTPUT_FILES
from graphres.publish import views


@dataclass(frozen=True)
class Outputs:
    """They are written before the ledger commits, so that a full disk stops the run, and put in place after."""

    folder: Path
    store: Path

    @property
    def _delivered(self) -> Path:
        return self.store / "delivered"

    def prepare(self, ledger: Ledger) -> None:
        """`changes` also holds those of any run that was killed after its commit, and so delivered nothing."""
        run = ledger.manifest.run
        delivered = int(self._delivered.read_text()) if self._delivered.exists() else 0
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            for name, view in (
                ("members", views.members),
                ("entities", views.entities),
                ("changes", lambda ledger: views.changes(ledger, min(delivered, run - 1))),
            ):
                draft = files.draft_of(self.folder / f"{name}.parquet")
                view(ledger).write_parquet(draft, compression_level=1, metadata={"graphres.run": str(run)})
        except OSError as error:
            raise GraphresError(
                f"Cannot write to the output folder {self.folder}: {error.strerror or error}. Nothing was published. "
                "Mend that, or set output to another folder."
            ) from None

    def deliver(self, report: dict[str, Any]) -> None:
        files.draft_of(self.folder / "run.json").write_text(json.dumps(report, indent=2) + "\n", encoding="utf-8")
        for name in OUTPUT_FILES:
            files.replace(files.draft_of(self.folder / name), self.folder / name)
        files.write_text(self._delivered, str(report["run"]))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.folder.is_dir():
            for name in OUTPUT_FILES:
                files.draft_of(self.folder / name).unlink(missing_ok=True)
