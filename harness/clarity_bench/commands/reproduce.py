"""`bench reproduce`: fit a run again from its record, apart from the store, and compare."""

import re
import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from clarity_bench.base.errors import BenchError
from clarity_bench.base.files import PathLike, digest, writing
from clarity_bench.base.hardware import Device
from clarity_bench.base.notices import say
from clarity_bench.commands.run import with_extra
from clarity_bench.plugin.registry import find_system, systems
from clarity_bench.plugin.settings import as_typed
from clarity_bench.report.reproduction import Reproduction
from clarity_bench.runs.execution import execute
from clarity_bench.runs.executors import choose_executor
from clarity_bench.runs.plan import Plan, check_addressees, make_plan
from clarity_bench.store.catalogue import Catalogue
from clarity_bench.store.handover import RECORD, Original, read_handover
from clarity_bench.store.record import Record
from clarity_bench.store.run import Run
from clarity_bench.store.workspace import Workspace

MAX_REPEAT = 1000


def reproduce(
    run: PathLike | Run,
    *,
    split: str | None = None,
    settings: Mapping[str, object] | None = None,
    train_extra: PathLike | None = None,
    keep: PathLike | None = None,
    device: str = "auto",
    workspace: Workspace | None = None,
) -> Reproduction:
    """Train and predict again as a run's record says, and tell how far the results agree.

    It uses none of the store's fits or caches, and adds no run to it.

    Args:
        run: A stored or committed run, its name or id, a run's folder, or its run.json.
        split: Which run a name means; by default, dev.
        settings: Changes to the record's, such as an endpoint, or a model's folder here.
        train_extra: The file of further rows that it trained on, if the store lacks it.
        keep: A new folder, which becomes a store that holds the new run and its fits.
        device: auto, cpu, cuda, cuda:N or mps.
        workspace: The benchmark, the data and the store.
    """
    workspace = workspace or Workspace()
    original = _find(run, split or "dev", workspace)
    record, store = original.record, workspace.store
    _check(record, split)
    if keep is not None and Path(keep).exists():
        raise BenchError(f"{keep} exists already. Give --keep the name of a new folder.")
    extra = Path(train_extra) if train_extra else _stored_extra(record, workspace)
    executor = choose_executor("local", None, device)

    # It works in a store of its own, where an interrupted attempt goes on.
    key = digest("reproduce", record.model_dump(mode="json"), executor.device.name)
    folder = store.runs.scratch(key)
    apart = Workspace(record.benchmark, workspace.data_dir, folder)
    apart.benchmark.check_split(record.split)
    plan = _plan(record, settings or {}, apart, executor.device)
    with store.runs.lock(key):
        say(f"Fitting {plan.name} again, for {record.benchmark} {record.split}.")
        plan = with_extra(plan, extra, record.split) if extra else plan
        again = execute(plan, record.split, executor)
        if keep is not None:
            with writing(Path(keep)):
                shutil.move(folder, keep)
            say(f"To work with the new run, add --runs-dir {keep} to a command.")
        shutil.rmtree(folder, ignore_errors=True)
    return Reproduction(original, again)


def _find(reference: PathLike | Run, split: str, workspace: Workspace) -> Original:
    """Only a run of the user's own store keeps its local settings, such as an endpoint."""
    if isinstance(reference, Run):
        return _own(reference)
    path = Path(reference)
    is_path = isinstance(reference, Path) or path.suffix == ".json" or (path / RECORD).is_file()
    if not is_path:
        catalogue = Catalogue(workspace)
        try:
            found = catalogue.find(str(reference), split, committed=True)
        except BenchError:
            if not path.exists():
                raise
        else:
            if found.id in workspace.store.runs:
                return _own(found)
            path = next(
                r.folder for r in catalogue.committed if r.folder and r.record.id == found.id
            )
    original = read_handover(path)
    return original._replace(record=original.record.model_copy(update={"local": {}}))


def _own(run: Run) -> Original:
    return Original(run.record, run.items, {})


def _check(record: Record, split: str | None) -> None:
    if record.blend:
        raise BenchError(
            f"{record.name} only joins other runs, and trains nothing. Reproduce those: "
            f"{', '.join(record.blend.members)}."
        )
    if record.kind != "run":
        raise BenchError(f"{record.name} is a file of predictions, so there is nothing to fit.")
    if split not in (None, record.split):
        raise BenchError(f"This run of {record.name} is on {record.split}. Leave out --split.")
    if not 0 <= record.repeat < MAX_REPEAT:
        raise BenchError(f"The record gives {record.repeat} as its repeat. Ask for it again.")
    if record.system not in (system.name for system in systems()):
        origin = f" It says that this comes with {record.package!r}." if record.package else ""
        raise BenchError(
            f"The run's system, {record.system!r}, isn't installed.{origin} A plugin is a "
            "program, so install it only if you trust its author."
        )


def _stored_extra(record: Record, workspace: Workspace) -> Path | None:
    if record.extra is None:
        return None
    store = workspace.store
    kept = {path.relative_to(store.cache).as_posix(): path for path in store.extra.glob("*/*")}
    if record.extra not in kept:
        raise BenchError(
            f"{record.name} also trained on a file that your store lacks. "
            "Ask its author for that, and add --train-extra FILE."
        )
    return kept[record.extra]


def _plan(
    record: Record, changes: Mapping[str, object], workspace: Workspace, device: Device
) -> Plan:
    """With the settings that the record holds, whatever its profile says today."""
    system = find_system(record.system, record.package)
    check_addressees(changes, [system])
    profile = str(record.profile)
    if profile not in system.profiles:
        profile = next(iter(system.profiles))
    today = system.profiles[profile]
    recorded = system.restore(profile, record.settings).differences(today)
    given = {name.rpartition(".")[2] for name in changes}
    for name, value in recorded.items():
        if name not in given and re.search(r"(^|,)local-[0-9a-f]{6}($|,)", as_typed(value)):
            raise BenchError(
                f"The {name} of this run was a path on its author's machine. "
                f"Give your own with --set {name}=PATH."
            )
    asked = {**recorded, **record.local, **changes}
    plan = make_plan(system, profile, asked, workspace, device, record.limit)
    # A model's revision and the precision fill in what a profile leaves open: they change no name.
    defaults = today.model_dump(mode="json")
    named = {
        name: value
        for name, value in plan.changes.items()
        if name in {*given, *record.overrides} or not _fills_in(name, value, defaults[name])
    }
    return replace(plan, changes=named, repeat=record.repeat)


def _fills_in(name: str, value: object, default: object) -> bool:
    unpinned = re.sub("@[0-9a-f]{40}", "", as_typed(value))
    return (name, default) == ("precision", "auto") or unpinned == as_typed(default)
