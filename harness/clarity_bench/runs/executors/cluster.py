"""Run jobs on Ray. All that a job needs travels with it, so no file system is shared."""

import socket
from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

import ray

from clarity_bench.base.errors import BenchError, first_line
from clarity_bench.base.notices import say
from clarity_bench.data.split import Split
from clarity_bench.runner.selection import choose_device
from clarity_bench.runs.executors import worker
from clarity_bench.runs.executors.local import Executor
from clarity_bench.runs.fits import Job
from clarity_bench.runs.plan import Plan
from clarity_bench.store.folders import Store, pack_files

RETRIES = 3
HEAD_PORT, CLIENT_PORT = 6379, 10001
CONNECT_SECONDS = 5


class RayExecutor(Executor):
    """Each job takes one GPU if the cluster has any, and else all the cores of a node."""

    def __init__(self, address: str | None, device: str) -> None:
        if device not in ("auto", "cpu", "cuda"):
            raise BenchError(f"Ray chooses each job's GPU. Use --device auto, not {device}.")
        _connect(address)
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]  # type: ignore[no-untyped-call]
        has_gpu = any(node.get("GPU") for node in nodes)
        gpus = device == "cuda" or (device == "auto" and has_gpu)
        cores = min((node["CPU"] for node in nodes if node.get("CPU")), default=1)
        if gpus and not has_gpu:
            if address is None:
                raise BenchError("Ray finds no GPU on this machine. Use --device cpu.")
            say("The cluster has no GPU node up, so this waits for one. Ctrl-C stops it.")
        elif device == "auto" and address and not has_gpu:
            say("The cluster has no GPU node up. With --device cuda, this would wait for one.")
        resources = {"num_gpus": 1} if gpus else {"num_cpus": cores}
        self.options: dict[str, Any] = {**resources, "max_retries": RETRIES}
        self.running: dict[Any, tuple[Job, Store]] = {}
        self.failed: dict[str, Exception] = {}
        self.folder = cache(lambda path: ray.put(pack_files(Path(path), Path(path).iterdir())))
        probe = self.submit(choose_device, "cuda" if gpus else "cpu")
        super().__init__(_result(probe))

    def submit(self, function: Any, *arguments: object, **named: object) -> Any:
        remote: Any = ray.remote(**self.options)
        return remote(function).remote(*arguments, **named)

    def start(self, plan: Plan, splits: Sequence[str]) -> None:
        store = plan.workspace.store
        busy = {job.key for job, _ in self.running.values()} | self.failed.keys()
        for job, inputs in _missing_outputs(plan, splits):
            if job.key not in busy:
                models = job.settings.pretrained_models()
                folders = {
                    n: self.folder(each) for n, each in models.items() if Path(each).is_dir()
                }
                fit = store.fits.pack(job.key) if job.key in store.fits else None
                order = worker.Order(job, worker.fingerprint(job), inputs, fit)
                task = self.submit(worker.work, order, self.device.kind, **folders)
                self.running[task] = job, store

    def finish(self, plan: Plan, split: str) -> None:
        while keys := {job.key for job, _ in _missing_outputs(plan, [split])}:
            self.start(plan, [split])
            # Even after a failure, the other fits of the run are waited for and kept.
            while any(job.key in keys for job, _ in self.running.values()):
                self._collect()
            if failed := keys & self.failed.keys():
                raise self.failed[min(failed)]

    def _collect(self) -> None:
        (task,), _ = ray.wait(list(self.running), fetch_local=False)
        job, store = self.running.pop(task)
        try:
            fit, outputs = _result(task)
        except Exception as error:
            self.failed[job.key] = error
            return
        if fit:
            store.fits.unpack(job.key, fit)
        for key, packed in outputs.items():
            store.outputs.unpack(key, packed)
        say(f"Job {job.key[:7]} is done; {len(self.running)} more on the cluster.")


def _missing_outputs(plan: Plan, splits: Sequence[str]) -> list[tuple[Job, list[Split]]]:
    """Each job whose outputs the store lacks, with the rows that it has to predict."""
    store = plan.workspace.store
    wanted: dict[str, tuple[Job, list[Split]]] = {}
    for split in splits:
        for group in plan.groups(split):
            inputs = [group.scored, group.validation] if group.calibrates else [group.scored]
            for job, rows in product(group.fits, inputs):
                if job.outputs_key(rows) not in store.outputs:
                    wanted.setdefault(job.key, (job, []))[1].append(
                        Split(rows.ids, rows.examples, {})
                    )
    return list(wanted.values())


def without_telemetry() -> AbstractContextManager[object]:
    """Start a head node without its usage process.

    Even with usage statistics and the dashboard off, that process asks the cloud providers'
    metadata addresses where it runs, and Ray has no option against it.
    """
    return patch("ray._private.node.Node.start_api_server")


def _connect(address: str | None) -> None:
    if ray.is_initialized():
        return
    try:
        if address is None:
            with without_telemetry():
                ray.init("local", include_dashboard=False)
            return
        if address != "auto":  # Ray itself would retry for minutes
            place = urlsplit(address if "://" in address else f"//{address}")
            port = place.port or (CLIENT_PORT if place.scheme == "ray" else HEAD_PORT)
            socket.create_connection((place.hostname, port), CONNECT_SECONDS).close()
        ray.init(address)
    except (OSError, ValueError, RuntimeError) as error:
        raise BenchError(
            f"Can't reach Ray at {address or 'this machine'}: {first_line(error)}. "
            "Check the address that `ray start --head` printed."
        ) from error


def _result(task: Any) -> Any:
    try:
        return ray.get(task)
    except ray.exceptions.RayError as error:
        cause = getattr(error, "cause", error)
        if isinstance(cause, BenchError):
            raise cause from None
        if not isinstance(cause, ray.exceptions.RayError | ImportError):
            raise  # a fault in a plugin, whose author wants the traceback
        raise BenchError(
            f"Ray couldn't finish a job: {first_line(cause)}. Check that each node has enough "
            "memory and the same packages, then repeat the command."
        ) from error
