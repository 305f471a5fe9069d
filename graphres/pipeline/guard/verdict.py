"""What the guard found. It holds counts and PIDs, and no personal data."""

from dataclasses import asdict, dataclass, field
from typing import Any

import polars as pl

from graphres.core.errors import counted

EXAMPLES = 3


@dataclass(frozen=True)
class Finding:
    """One thing that a run would do, and how much of it."""

    test: str
    count: int
    total: int  # that the count is a share of
    text: str  # a sentence, with the count
    examples: list[str] = field(default_factory=list)  # PIDs, as they were in the last run
    is_over_limit: bool = False
    is_deletion: bool = False  # which --allow-deletes passes


@dataclass(frozen=True)
class Verdict:
    """Whether a run is held, and why."""

    held: bool
    findings: list[Finding]
    causes: list[str]  # sentences
    waiting_opt_outs: int  # the entities whose consent this run would turn to no

    def shown(self) -> dict[str, Any]:
        """Return the verdict as a run's report has it."""
        return asdict(self) | {"message": self.message}

    @property
    def message(self) -> str:
        """The findings, the likely cause and, for a held run, the way on."""
        over = [one for one in self.findings if one.is_over_limit]
        lines = ["It is over the guard's limits:"] * bool(over) + [*map(_line, over)]
        if others := [one for one in self.findings if not one.is_over_limit and one.count]:
            lines += ["It would also do this:" if over else "It is within the guard's limits:", *map(_line, others)]
        lines = (lines or ["It would merge, split and retire no known entity."]) + self.causes
        if self.held:
            flag = "--allow-deletes" if all(one.is_deletion for one in over) else "--allow-changes"
            waiting = counted(self.waiting_opt_outs, "opt-out is", "opt-outs are")
            lines += [f"{waiting} waiting, and will not reach the outputs until a run is published."] * bool(
                self.waiting_opt_outs
            )
            lines.append(f"Mend the cause and run again or, if the change is real, run with {flag}.")
            if flag == "--allow-changes" and any(one.is_deletion for one in over):
                lines.append("If only the deletions are real, --allow-deletes passes them and what follows from them.")
        return "\n".join(lines)


def examples_of(pids: pl.Series) -> list[str]:
    """Return a few of these PIDs."""
    return pids.drop_nulls().unique().sort().head(EXAMPLES).to_list()


def _line(finding: Finding) -> str:
    return f"  {finding.text}" + (f" For example: {', '.join(finding.examples)}" if finding.examples else "")
