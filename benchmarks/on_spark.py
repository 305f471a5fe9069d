"""A first run on one machine and on Spark, on the same generated people; and the driver's memory. It needs Linux.

    pip install -e '.[spark]'
    python benchmarks/on_spark.py [--records 1000000 5000000] [--executors 1 2]

Each executor has one core. The people come in files of 250,000, and every run must give the same members and PIDs.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import polars as pl
from harness import Measured, graphres, print_steps, print_table

from graphres.demo.messy import COLUMNS, messy_records

CONFIG = 'secret = "${GRAPHRES_SECRET}"\n[sources.people]\nkind = "records"\npath = "people-*.csv"\nid = "id"\n'
ROLES = {"SparkSubmit": "driver's JVM", "ExecutorBackend": "executor's JVM", "pyspark.daemon": "task"}


def note_peaks(pid: int, peaks: dict[str, int]) -> None:
    """Each role's highest resident memory so far, in MB, among a process and its descendants."""
    with suppress(OSError, TypeError):  # it has just ended
        folder = Path("/proc", str(pid))
        command, status = (folder / "cmdline").read_text(), (folder / "status").read_text()
        role = next((role for word, role in ROLES.items() if word in command), "driver's Python")
        if found := re.search(r"VmHWM:\s*(\d+)", status):
            peaks[role] = max(peaks.get(role, 0), int(found[1]) >> 10)
        for thread in folder.glob("task/*/children"):
            for child in thread.read_text().split():
                note_peaks(int(child), peaks)


def on_spark(config: Path, executors: int) -> tuple[Measured, dict[str, int]]:
    command = ["-m", "graphres", "run", "-c", str(config), "--json", "--spark", f"local-cluster[{executors},1,2048]"]
    peaks, start = dict[str, int](), time.perf_counter()
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen([sys.executable, *command], stdout=output)
        while process.poll() is None:
            note_peaks(process.pid, peaks)
            with suppress(subprocess.TimeoutExpired):
                process.wait(2)
        if process.returncode:
            sys.exit("The run on Spark failed.")
        output.seek(0)
        return Measured(time.perf_counter() - start, 0, output.read()), peaks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, nargs="+", default=[1_000_000, 5_000_000])
    parser.add_argument("--executors", type=int, nargs="+", default=[1, 2])
    given, roles = parser.parse_args(), ["driver's Python", *ROLES.values()]
    os.environ["GRAPHRES_SECRET"] = "one for all the runs"
    for records in given.records:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (config := folder / "graphres.toml").write_text(CONFIG)
            for number, part in enumerate(messy_records(records).select(COLUMNS).iter_slices(250_000)):
                part.write_csv(folder / f"people-{number:03}.csv")
            runs = {"One machine": (alone := graphres("run", "-c", config, "--json"))}
            rows: list[list[object]] = [["One machine", 1, round(alone.seconds), alone.megabytes, "", "", ""]]
            expected = pl.read_parquet(folder / "out" / "members.parquet")
            for executors in given.executors:
                shutil.rmtree(folder / ".graphres")
                run, peaks = on_spark(config, executors)
                if not pl.read_parquet(folder / "out" / "members.parquet").equals(expected):
                    sys.exit("Spark gave other members or PIDs.")
                runs[title := f"Executors: {executors}"] = run
                rows.append([title, json.loads(run.output)["shards"], round(run.seconds), *map(peaks.get, roles)])
        print_table([f"{records:,} records", "Shards", "Seconds", *(f"MB, {role}" for role in roles)], rows)
        print_steps(runs)


if __name__ == "__main__":
    main()
