"""One job on a cluster's node."""

from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from platformdirs import user_cache_path

from clarity_bench.base.errors import BenchError
from clarity_bench.base.files import digest
from clarity_bench.data.split import Split
from clarity_bench.plugin.code import code_version
from clarity_bench.runner.selection import choose_device
from clarity_bench.runs.fits import Job
from clarity_bench.store.folders import Files, PackedEntry, Store, unpack_files


class Order(NamedTuple):
    job: Job
    fingerprint: str
    inputs: list[Split]
    fit: PackedEntry | None
    """The fit, if the sender has it and wants only outputs."""


def fingerprint(job: Job) -> str:
    return digest(code_version(job.model, job.settings), version("clarity-bench"))


def work(
    order: Order, kind: str, **folders: Files
) -> tuple[PackedEntry | None, dict[str, PackedEntry]]:
    """Give the new fit and outputs. `folders` are the models that lay in the sender's folders.

    The node's own store keeps checkpoints and features, for a retry and for the next job.
    """
    if fingerprint(order.job) != order.fingerprint:
        raise BenchError(
            f"A node has another version of {order.job.model} or of clarity-bench. "
            "Install the same on every node."
        )
    store = Store(user_cache_path("clarity-bench", appauthor=False) / "worker")
    device = choose_device(kind)
    with TemporaryDirectory() as temporary, store.fits.lock(order.job.key):
        for name, files in folders.items():
            unpack_files(files, Path(temporary, name))
        moved = {name: str(Path(temporary, name)) for name in folders}
        job = replace(order.job, settings=order.job.settings.model_copy(update=moved))
        if order.fit:
            store.fits.unpack(job.key, order.fit)
        for inputs in order.inputs:
            job.outputs(inputs, store, device)
        job.ensure(store, device)
        fit = None if order.fit else store.fits.pack(job.key)
        outputs = {key: store.outputs.pack(key) for key in map(job.outputs_key, order.inputs)}
        store.fits.remove(job.key)
        for key in outputs:
            store.outputs.remove(key)
    return fit, outputs
