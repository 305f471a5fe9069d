"""The files that each run leaves in the output folder, on disk or in S3."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from graphres import files
from graphres.config import Config
from graphres.errors import GraphresError
from graphres.ledger.ledger import Ledger
from graphres.ledger.schema import OUTPUT_FILES
from graphres.publish import views
from graphres.s3 import bucket, is_s3

TABLE_FILES, REPORT_FILE = OUTPUT_FILES[:-1], OUTPUT_FILES[-1]


@dataclass(frozen=True)
class Outputs:
    """They are written before the ledger commits, so that a full disk stops the run, and put in place after."""

    folder: Path
    store: Path
    url: str | None = None  # where they go from `folder`

    @classmethod
    def of(cls, config: Config) -> Self:
        store = config.locate(config.store)
        if is_s3(config.output):
            return cls(store / "scratch" / "out", store, config.output.rstrip("/"))
        return cls(config.locate(config.output), store)

    @property
    def _delivered(self) -> Path:
        return self.store / "delivered"

    def prepare(self, ledger: Ledger) -> None:
        """`changes` also holds those of any run that was killed after its commit, and so delivered nothing."""
        run = ledger.manifest.run
        delivered = int(self._delivered.read_text()) if self._delivered.exists() else 0
        tables = views.members(ledger), views.entities(ledger), views.changes(ledger, min(delivered, run - 1))
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            for name, rows in zip(TABLE_FILES, tables, strict=True):
                files.write_parquet(rows, files.draft_of(self.folder / name), {"graphres.run": str(run)})
        except OSError as error:
            raise GraphresError(
                f"Cannot write to the output folder {self.folder}: {error.strerror or error}. Nothing was published. "
                "Mend that, or set output to another folder."
            ) from None
        if self.url:
            with bucket(self.url, "write to") as remote:
                for draft in (files.draft_of(self.folder / name) for name in TABLE_FILES):
                    remote.put_file(str(draft), f"{self.url}/{draft.name}")

    def deliver(self, report: dict[str, Any]) -> None:
        text = json.dumps(report, indent=2) + "\n"
        if self.url:
            with bucket(self.url, "write to") as remote:
                for name in TABLE_FILES:
                    draft = f"{self.url}/{files.draft_of(Path(name)).name}"
                    remote.cp_file(draft, f"{self.url}/{name}")
                    remote.rm_file(draft)
                remote.pipe_file(f"{self.url}/{REPORT_FILE}", text.encode())
        else:
            for name in TABLE_FILES:
                files.replace(files.draft_of(self.folder / name), self.folder / name)
            files.write_text(self.folder / REPORT_FILE, text)
        files.write_text(self._delivered, str(report["run"]))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.folder.is_dir():
            for name in OUTPUT_FILES:
                files.draft_of(self.folder / name).unlink(missing_ok=True)
