"""Prints a run's report for a person to read."""

from typing import Any

from graphres.commands.terminal import heading, print_notices, say, section, table
from graphres.core.errors import counted


def print_summary(report: dict[str, Any]) -> None:
    """Print what a run took in, gave out, changed, pruned, refused and rejected."""
    if "until" in report:
        say(f"Stopped after {report['until']}. Nothing was published; `graphres query` shows the graph as it is now.")
        return
    if "rollback" in report:
        kind = f"with the entities of run {report['rollback']}"
    elif "erased" in report:
        kind = "an erasure"
    else:
        kind = "full" if report["full"] else f"{counted(report['in_scope'], 'member')} in scope"
    done = "published" if report["published"] else "a dry run, which changed nothing,"
    say(f"Run {report['run']}, as of {report['as_of'][:10]}: {done} in {report['seconds']:.1f} s ({kind})", "bold")
    say(
        f"  In:  {counted(report['members'], 'member')} ({counted(report['records'], 'record')}, "
        f"{counted(report['identifiers'], 'identifier')}), {counted(report['links'], 'link')}, "
        f"{counted(report['matches'], 'scored pair')}"
    )
    say(f"  Out: {counted(report['entities'], 'entity', 'entities')}, {counted(report['households'], 'household')}")

    if not report["published"]:
        counts = ["read", "added", "changed", "deleted", "rejected"]
        rows = [[name, *map(about.get, counts), about["newest"]] for name, about in report["sources"].items()]
        section("Sources", rows, ["", *counts, "newest"])

    heading("Changes")
    kinds = ["new", "merged", "split", "retired", "restored", "changed"]
    levels = {"entities": report["changes"]["entity"], "households": report["changes"]["household"]}
    table(["", *kinds], [[name, *(tally[kind] for kind in kinds)] for name, tally in levels.items()])

    largest = [[row["pid"], row["type"], counted(row["size"], "member")] for row in report["largest"]]
    section("Largest entities (graphres lookup PID)", largest)
    pruned = [
        [row["count"], row["type"], row["worst"].replace("with ", "with up to ") if row["count"] > 1 else row["worst"]]
        for row in report["pruned"]
    ]
    section("Pruned identifiers (graphres export pruned)", pruned)
    section("Refused merges (graphres export refused)", [[row["count"], row["reason"]] for row in report["refused"]])
    print_matching(report, " (graphres export rejected)")
    if not report["published"]:
        heading("The guard")
        print_verdict(report["guard"])


def print_verdict(guard: dict[str, Any]) -> None:
    """Print what the guard found in a run."""
    for line in guard["message"].split("\n"):
        say(f"  {line}")


def print_fields(report: dict[str, Any]) -> None:
    """Print what each column was taken to hold and, for several sources, which columns were lined up."""
    several = len({row["source"] for row in report["fields"]}) > 1
    rows = [
        [f"{row['source']}.{row['column']}", row["kind"], row["field"] or ""]
        if several
        else [row["column"], row["kind"]]
        for row in report["fields"]
    ]
    section("Columns and their kinds (correct one with --field COLUMN=KIND)", rows)


def print_doubts(report: dict[str, Any]) -> None:
    """Print the reasons to doubt the matching, if there are any, to standard error."""
    print_notices([f"The matching is doubtful. {reason}" for reason in report.get("quality", {}).get("reasons", [])])


def print_matching(report: dict[str, Any], hint: str = "") -> None:
    """Print the blocks that were too large for all their pairs, and rejected values, whose title ends in `hint`."""
    skipped = []
    for row in report["skipped_blocks"]:
        sizes = f"{counted(row['records'], 'record')}, up to {row['largest']:,} in one"
        skipped.append([row["rule"], counted(row["blocks"], "block"), sizes])
    section("Large blocks: each record was compared only with the likest few", skipped)
    rejected = [[row["count"], f"{row['source']}.{row['column']}", row["reason"]] for row in report["rejected"]]
    section(f"Rejected values{hint}", rejected)
