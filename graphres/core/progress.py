"""Times the steps of a run and tells whoever is watching."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field


@dataclass
class StepTime:
    name: str
    level: str | None
    seconds: float = 0.0

    @property
    def title(self) -> str:
        return f"household.{self.name}" if self.level == "household" else self.name


@dataclass
class Progress:
    """`watch` is entered when a step starts and left when it ends, by when `seconds` is set."""

    watch: Callable[[StepTime], AbstractContextManager[object]] = nullcontext
    steps: list[StepTime] = field(default_factory=list)
    current: str | None = None  # the title of the step that was begun last

    @contextmanager
    def step(self, name: str, level: str | None = None) -> Iterator[StepTime]:
        """Time a block of work as a step of the run."""
        step = StepTime(name, level)
        self.current = step.title
        with self.watch(step):
            start = time.perf_counter()
            yield step
            step.seconds = round(time.perf_counter() - start, 3)
        self.steps.append(step)
