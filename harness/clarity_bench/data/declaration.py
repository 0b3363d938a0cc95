"""What a benchmark declares: its source, splits, columns, tasks and labels."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from clarity_bench.base.errors import BenchError, unknown
from clarity_bench.base.files import BUNDLED, digest
from clarity_bench.data.discovery import Declarations, Origin
from clarity_bench.formats.names import normalise_name

HELD_OUT = ("validation", "cv")
"""The splits that a run cuts from train."""


class Declared(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Task(Declared):
    name: str
    labels: tuple[str, ...] = Field(min_length=2)
    aliases: dict[str, str] = {}
    definitions: dict[str, str] = {}
    """What each label means, as a clause without a capital or a full stop."""
    derived_from: str | None = None
    """A finer task, whose labels `taxonomy` lists under this task's."""
    taxonomy: dict[str, tuple[str, ...]] = {}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(set(map(normalise_name, self.labels))) < len(self.labels):
            raise ValueError("two labels differ only in case or spacing")
        if strays := {*self.aliases.values(), *self.taxonomy, *self.definitions} - set(self.labels):
            raise ValueError(f"{min(strays)!r} is not one of the labels")
        return self

    @cached_property
    def _spellings(self) -> dict[str, int]:
        names = self.aliases | {label: label for label in self.labels}
        return {normalise_name(name): self.labels.index(label) for name, label in names.items()}

    def index(self, text: str) -> int | None:
        """The position of a label in any known spelling."""
        return self._spellings.get(normalise_name(text))

    def parents(self, finer: "Task") -> list[int]:
        """For each label of the finer task, the position of the label that it falls under."""
        above = {child: label for label, children in self.taxonomy.items() for child in children}
        return [self.labels.index(above[label]) for label in finer.labels]


class Columns(Declared):
    id: str | None = None
    question: str = "question"
    full_question: str | None = None
    answer: str = "answer"
    descriptive: tuple[str, ...] = ()
    """Such as the speaker. Runs keep them and `fit` may read them, but `predict` may not."""

    def choices(self) -> dict[str, list[str]]:
        """The names that each text may have in a user's own file."""
        return {
            "question": [self.question, "question"],
            "answer": [self.answer, "answer", "response"],
            "full_question": [self.full_question or "full_question", "full_question"],
        }


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


Names = Annotated[tuple[str, ...], BeforeValidator(_listed), Field(min_length=1)]


class SplitSource(Declared):
    file: Names
    """One file, or its shards in order."""
    on_hub: bool = True
    gold: dict[str, Names] = {}
    """For each task, a column for each annotator."""
    gold_files: dict[str, str] = {}
    """For each task, a file that may be absent, with a line of labels for each row."""


class Benchmark(Declared):
    name: str
    description: str = ""
    hub: str | None = None
    revision: str | None = None
    copy_in: str | None = None
    """Where its copy of the hub's files lies within the data folder: by default, under its name."""
    folder: Path
    project: str | None = None
    """For one that is declared in the working folder, a digest of that folder's path."""
    recommended: str | None = None
    """The system that `predict` uses if none is named."""
    columns: Columns = Columns()
    tasks: dict[str, Task] = Field(min_length=1)
    splits: dict[str, SplitSource]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if "train" not in self.splits or set(self.splits["train"].gold) != set(self.tasks):
            raise ValueError("it needs a split 'train' with gold columns for each task")
        for name, source in self.splits.items():
            if name in HELD_OUT:
                raise ValueError(f"the split {name!r} is cut from train, so rename yours")
            if strays := {*source.gold, *source.gold_files} - set(self.tasks):
                raise ValueError(f"the split {name!r} has gold for no task called {min(strays)!r}")
        for task in self.tasks.values():
            if task.derived_from is not None:
                finer = self.tasks.get(task.derived_from)
                listed = sorted(child for children in task.taxonomy.values() for child in children)
                if finer is None or listed != sorted(finer.labels):
                    raise ValueError(
                        f"the taxonomy of {task.name!r} must list each label of a task "
                        f"{task.derived_from!r} once"
                    )
        return self

    def task(self, name: str) -> Task:
        if name not in self.tasks:
            raise unknown("task", name, self.tasks)
        return self.tasks[name]

    def check_split(self, name: str) -> None:
        """Refuse a name that isn't a split to score on."""
        if name == "train":
            raise BenchError(
                "Systems learn from train, so it isn't scored. Use --split validation or cv."
            )
        known = [split for split in (*self.splits, *HELD_OUT) if split != "train"]
        if name not in known:
            raise unknown("split", name, known)


def benchmarks(plugins: Iterable[Origin] = ()) -> Declarations[Benchmark]:
    return Declarations("benchmarks", _benchmark, plugins)


def _benchmark(origin: Origin, table: dict[str, Any], known: Declarations[Benchmark]) -> Benchmark:
    tasks = table.get("tasks")
    if isinstance(tasks, str):
        tasks = known.find(tasks).tasks
    elif isinstance(tasks, dict):
        tasks = {k: {**v, "name": k} if isinstance(v, dict) else v for k, v in tasks.items()}
    home = Path(__file__).parent if origin.path.parent == BUNDLED else origin.path.parent
    project = None if origin.package else digest(str(home))
    folder = home / Path(str(table.get("folder", ""))).expanduser()
    return Benchmark.model_validate({**table, "tasks": tasks, "folder": folder, "project": project})
