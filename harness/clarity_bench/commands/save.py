"""`bench save` is `load(run).save(folder)`."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from clarity_bench.base.errors import BenchError
from clarity_bench.base.files import PathLike
from clarity_bench.base.hardware import Device
from clarity_bench.base.notices import warn
from clarity_bench.runner.selection import choose_device
from clarity_bench.runs.fitted import MANIFEST, Description, Fitted, FittedEnsemble, FittedSystem
from clarity_bench.runs.stored import StoredFits
from clarity_bench.store.catalogue import Catalogue
from clarity_bench.store.manifest import read_manifest
from clarity_bench.store.run import Run
from clarity_bench.store.workspace import Workspace

Changes = Mapping[str, object]


def load(
    source: str | PathLike | Run,
    *,
    settings: Changes | None = None,
    device: str = "auto",
    workspace: Workspace | None = None,
) -> Fitted:
    """A fitted system, to label new text with or to save.

    Args:
        source: A stored run, its name or id, or a folder that `Fitted.save` wrote.
        settings: Changes to settings that need no new fit, such as a threshold.
        device: auto, cpu, cuda, cuda:N or mps.
        workspace: The benchmark, the data and the store.
    """
    workspace, chosen = workspace or Workspace(), choose_device(device)
    if not isinstance(source, Run) and Path(source, "members").is_dir():
        return _from_folder(Path(source), settings or {}, chosen, workspace)
    run = Catalogue(workspace).find(source if isinstance(source, Run) else str(source))
    return _from_run(run, settings or {}, chosen, workspace.on(run.record.benchmark))


def _from_folder(folder: Path, changes: Changes, device: Device, workspace: Workspace) -> Fitted:
    description = Description.model_validate(read_manifest(folder, MANIFEST))
    count = len(description.blend.members if description.blend else description.seeds)
    folders = [folder / "members" / str(number) for number in range(count)]
    if description.blend:
        members = [_from_folder(each, {}, device, workspace) for each in folders]
        return _ensemble(description, members, changes)
    fitted = FittedSystem(description, folders, device, workspace.store.cache, changes)
    fitted.check()
    return fitted


def _from_run(run: Run, changes: Changes, device: Device, workspace: Workspace) -> Fitted:
    record, store, stored = run.record, workspace.store, StoredFits(run, workspace, device)
    if record.kind == "imported":
        raise BenchError(f"{run.name} is a file of predictions, with no model. Name a trained run.")
    if len(record.calibration) > 1:
        raise BenchError(
            f"{run.name} on cv has thresholds for each fold, and no one model. "
            f"Make one with: {record.command('dev', workspace)}"
        )
    record.warn_if_stale(workspace)
    if record.hidden:
        warn(
            f"{run.name} on {record.split} was fitted without the rows that it scored. "
            f"For a fit on all of train: {record.command('dev', workspace)}"
        )
    description = Description(
        name=run.name,
        system=record.system,
        package=record.package,
        profile=record.profile,
        code=stored.code if record.blend is None and stored.check() else record.code,
        settings=record.settings | next(iter(record.calibration), {}),
        seeds=[fit["seed"] for fit in record.fits],
        tasks=stored.tasks,
        columns=workspace.benchmark.columns,
        blend=record.blend,
        lineage=record.lineage,
    )
    if record.blend:
        runs = Catalogue(workspace).members(record)
        try:
            members = [_from_run(member, {}, device, workspace) for member in runs]
        except BenchError as error:
            raise BenchError(f"{error}\nThen repeat `bench ensemble` for {run.name}.") from error
        return _ensemble(description, members, changes)
    folders = [store.fits.path(fit["key"]) for fit in record.fits]
    return FittedSystem(description, folders, device, store.cache, {**record.local, **changes})


def _ensemble(description: Description, members: Sequence[Fitted], changes: Changes) -> Fitted:
    if changes:
        raise BenchError(f"{description.name} is an ensemble, and has no settings to change.")
    assert description.blend is not None
    return FittedEnsemble(description, members, description.blend)
