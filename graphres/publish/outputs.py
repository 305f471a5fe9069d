"""The files that each run leaves in the output folder, on disk or in S3."""

import io
import json
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import polars as pl

from graphres.config import Config
from graphres.core import files
from graphres.core.errors import GraphresError
from graphres.core.s3 import SCHEME, bucket, is_s3
from graphres.executors import Executor
from graphres.ledger import Ledger
from graphres.model.manifest import OUTPUTS, Manifest
from graphres.publish.output_tables import OUTPUT_TABLES, write_output

REPORT_FILE = "run.json"
OUTPUT_FILES = (*OUTPUT_TABLES, REPORT_FILE)


@dataclass(frozen=True)
class Outputs:
    """A run's output files. They are written before the commit, so that a full disk stops the run, and placed after."""

    folder: Path
    store: Path
    url: str | None = None  # where they go from `folder`
    place: str | None = None  # the configuration's `output`, by which the store remembers them

    @classmethod
    def of(cls, config: Config, place: str | None = None) -> Self:
        """Return the project's outputs, or those at a `place` that was its `output` before."""
        store, place = config.locate(config.store), place or config.output
        if is_s3(place):
            return cls(store / "scratch" / "out", store, place.rstrip("/"), place)
        return cls(config.locate(place), store, None, place)

    @classmethod
    def former(cls, config: Config) -> list[Self]:
        """Return the outputs in every other place that the store has written to."""
        current = cls.of(config)
        return [one for place in current._places() if (one := cls.of(config, place)).location != current.location]

    @property
    def location(self) -> str:
        return self.url or str(self.folder.resolve())

    @property
    def last_delivered(self) -> int:
        """The number of the last run whose outputs were put in place."""
        with suppress(FileNotFoundError, ValueError):
            return int((self.store / "delivered").read_bytes())
        return 0

    def are_foreign(self, manifest: Manifest) -> bool:
        """Test whether outputs are in place that are not those of the manifest's store.

        Version 0.1.0 did not name the store, so its report is known by its run and time. Tables with no report are
        taken for the store's own if it has had a run, since the report is delivered last.
        """
        report = self._report_in_place()
        if not report:
            return not manifest.runs and any(map(self._has, OUTPUT_TABLES))
        if "store" in report:
            return bool(report["store"] != manifest.store)
        return not any(all(run[key] == report.get(key) for key in ("run", "started")) for run in manifest.runs)

    def check(self, manifest: Manifest, *, may_go_back: bool = False) -> None:
        """Raise if the outputs in place are another store's or, unless they `may_go_back`, of a run that it lacks."""
        run, last = self._report_in_place().get("run"), manifest.runs[-1]["run"] if manifest.runs else 0
        run = run if isinstance(run, int) else 0
        if self.are_foreign(manifest):
            whose = f"another store than {self.store}" if last else f"a store that is not at {self.store}"
            raise GraphresError(
                f"{self.url or self.folder} holds {f'run {run}' if run else 'outputs'} of {whose}. Replacing them "
                "would give everyone another PID, and could bring erased people back. Nothing was published. Restore "
                "that store from a backup, or correct `store`. To start afresh, move those outputs away or change "
                "`output`."
            )
        if run > last and not may_go_back:
            raise GraphresError(
                f"{self.url or self.folder} holds run {run}, but the store at {self.store} ends at run {last}, so it "
                "is an older copy. Nothing was published. Restore its latest backup. To go on from this one, run "
                "`graphres rebuild`, and repeat the erasures made since."
            )

    def _report_in_place(self) -> dict[str, Any]:
        """Read run.json. It counts as empty if it is missing or is not a JSON object."""
        with suppress(ValueError):
            if self._has(REPORT_FILE) and isinstance(report := json.loads(self._read_report()), dict):
                return report
        return {}

    def _read_report(self) -> bytes:
        if not self.url:
            return (self.folder / REPORT_FILE).read_bytes()
        with bucket(self.url, "write to") as remote:
            return bytes(remote.cat_file(f"{self.url}/{REPORT_FILE}"))

    def _has(self, name: str) -> bool:
        if not self.url:
            return (self.folder / name).exists()
        with bucket(self.url, "write to") as remote:
            return bool(remote.exists(f"{self.url}/{name}"))

    def _places(self) -> list[str]:
        file = self.store / OUTPUTS
        return [*filter(None, file.read_text(encoding="utf-8").splitlines())] if file.exists() else []

    def _remember_place(self) -> None:
        if self.place and self.place not in (places := self._places()):
            files.write_text(self.store / OUTPUTS, "\n".join([*places, self.place, ""]))

    def prepare(self, ledger: Ledger, executor: Executor, *, may_go_back: bool = False) -> None:
        """Check the place, and write the outputs under other names. Each is a file or a folder of parts.

        `changes` also holds those of any run that was killed after its commit, and so delivered nothing.
        """
        self.check(ledger.manifest, may_go_back=may_go_back)
        delivered = min(self.last_delivered, ledger.manifest.run - 1)
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            self._discard_drafts()
            if not self.url:
                self._remember_place()
            for output, draft in zip(OUTPUT_TABLES.values(), self._drafts, strict=True):
                write_output(executor, ledger, output, delivered, draft)
        except OSError as error:
            raise GraphresError(
                f"Cannot write to the output folder {self.folder}: {error.strerror or error}. Nothing was published. "
                "Mend that, or set output to another folder."
            ) from None
        if self.url:
            with bucket(self.url, "write to") as remote:
                for draft in self._drafts:
                    for part in _parts(draft):
                        remote.put_file(f"{draft}{part}", self._uploaded(draft, part))
                        self._remember_place()  # only now, so that a mistyped bucket is not

    def deliver(self, manifest: Manifest) -> None:
        """Put the prepared tables in place, and then the manifest's report."""
        text = json.dumps(manifest.report | {"store": manifest.store}, indent=2) + "\n"
        if self.url:
            with bucket(self.url, "write to") as remote:
                for name, draft in zip(OUTPUT_TABLES, self._drafts, strict=True):
                    uploads = {f"{self.url}/{name}{part}": self._uploaded(draft, part) for part in _parts(draft)}
                    stale = [SCHEME + one for one in remote.find(f"{self.url}/{name}") if SCHEME + one not in uploads]
                    for one in [*stale, f"{self.url}/{name}"] if stale and draft.is_file() else stale:
                        remote.rm_file(one)  # some stores keep an empty folder, whose name no object can then take
                    for url, upload in uploads.items():
                        remote.cp_file(upload, url)
                self._discard_uploads(remote)
                remote.pipe_file(f"{self.url}/{REPORT_FILE}", text.encode())
        else:
            for name, draft in zip(OUTPUT_TABLES, self._drafts, strict=True):
                target = self.folder / name
                if target.is_dir() or (draft.is_dir() and target.exists()):  # which no rename replaces
                    target.rename(_former(draft))
                files.replace(draft, target)
            files.write_text(self.folder / REPORT_FILE, text)
        files.write_text(self.store / "delivered", str(manifest.run))

    def read(self, name: str) -> dict[str, pl.DataFrame]:
        """Return the rows of each file of a table that is in place, by its path or URL."""
        if self.url:
            with bucket(self.url, "read") as remote:
                urls = (SCHEME + one for one in remote.find(f"{self.url}/{name}") if one.endswith(".parquet"))
                return {url: pl.read_parquet(remote.cat_file(url)) for url in urls}
        table = self.folder / name
        paths = [table] if table.is_file() else sorted(table.glob("*.parquet"))
        return {str(path): pl.read_parquet(path, glob=False) for path in paths}

    def overwrite(self, file: str, rows: pl.DataFrame) -> None:
        """Replace the rows of one of the files that `read` gave."""
        metadata = {"graphres.run": str(self._report_in_place().get("run", ""))}
        if self.url:
            rows.write_parquet(content := io.BytesIO(), metadata=metadata)
            with bucket(self.url, "write to") as remote:
                remote.pipe_file(file, content.getvalue())
        else:
            with files.replacing(Path(file)) as draft:
                files.write_parquet(rows.lazy(), draft, metadata)

    def discard_unfinished(self) -> None:
        """Delete what a killed run prepared and never delivered."""
        self._discard_drafts()
        if self.url:
            with bucket(self.url, "write to") as remote:
                self._discard_uploads(remote)

    def _discard_uploads(self, remote: Any) -> None:
        for upload in remote.glob(f"{self.url}/.*.parquet.draft*"):
            remote.rm_file(upload)

    def _uploaded(self, draft: Path, part: str) -> str:
        """Return the URL that a prepared file waits at."""
        return f"{self.url}/{draft.name}{part.replace('/', '-')}"

    @property
    def _drafts(self) -> list[Path]:
        return [files.draft_of(self.folder / name) for name in OUTPUT_TABLES]

    def _discard_drafts(self) -> None:
        for path in (*self._drafts, *map(_former, self._drafts), files.draft_of(self.folder / REPORT_FILE)):
            shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.folder.is_dir():
            self._discard_drafts()


def _former(draft: Path) -> Path:
    """Return where the last run's output is moved aside, if a rename cannot replace it."""
    return draft.with_suffix(".former")


def _parts(draft: Path) -> list[str]:
    """Return what to add to a table's name for each of its files."""
    return sorted(f"/{file.name}" for file in draft.iterdir()) if draft.is_dir() else [""]
