"""Jobs on a real Ray cluster of two nodes, on loopback."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

import clarity_bench as cb
from helpers import probabilities, sets

SAMPLE = "--benchmark", "sample"
LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_AUTH_MODE": "disabled"}
CLUSTER = """
import os, sys
from ray.cluster_utils import Cluster
from clarity_bench.runs.executors.cluster import without_telemetry

cluster = Cluster(enable_token_auth=False)
for node in ("one", "two"):  # each with a cache folder of its own
    os.environ["XDG_CACHE_HOME"] = os.path.abspath(node)
    with without_telemetry():
        cluster.add_node(num_cpus=1, object_store_memory=2**27, include_dashboard=False)
print(cluster.address, flush=True)
for line in sys.stdin:  # as an autoscaler would
    os.environ["CUDA_VISIBLE_DEVICES"] = "0"
    cluster.add_node(num_cpus=1, num_gpus=1, object_store_memory=2**27)
cluster.shutdown()
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = [sys.executable, "-c", CLUSTER]
    with subprocess.Popen(command, cwd=folder, env=os.environ | LOOPBACK, **pipes) as process:
        address = process.stdout.readline().strip()
        assert address.startswith("127.0.0.1:")
        yield folder, ["--executor", "ray", "--address", address], process.stdin


def start(bench, *words):
    return bench.start(*words, *SAMPLE, "--format", "json", env=os.environ | LOOPBACK)


def result(process):
    output, log = process.communicate(timeout=300)
    assert process.returncode == 0, log
    return json.loads(output), log


def worker_holding(lock):
    """The Ray worker that has this file open."""
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            is_worker = (process / "cmdline").read_bytes().startswith(b"ray::")
            if is_worker and lock in map(Path.readlink, (process / "fd").iterdir()):
                return int(process.name)
    return None


@pytest.mark.skipif(sys.platform != "linux", reason="finds the worker through /proc")
def test_four_folds_give_the_local_result_though_a_worker_is_killed(bench, cluster, tiny):
    folder, on_ray, _ = cluster
    tiny |= {"folds": 4, "epochs": 12, "encoder": shutil.copytree(tiny["encoder"], "encoder")}
    process = start(bench, "run", "--system", "chunk-maxpool", *sets(tiny), *on_ray)
    while not (saved := next(folder.glob("*/*/worker/unfinished/fits/*/checkpoint*"), None)):
        assert process.poll() is None, process.communicate()
        time.sleep(0.02)
    Path("encoder").rename("hidden")  # the nodes have to do without the sender's files
    lock = saved.parents[3] / "locks" / f"fit-{saved.parent.name}"
    os.kill(worker_holding(lock) or worker_holding(lock), signal.SIGKILL)  # a file may just close
    remote = cb.find_run(result(process)[0]["run"])
    Path("hidden").rename("encoder")
    elsewhere = cb.Workspace("sample", runs_dir="local")
    local = cb.run("chunk-maxpool", settings=tiny, device="cpu", workspace=elsewhere)
    assert remote.id == local.id
    assert probabilities(remote, "evasion") == pytest.approx(
        probabilities(local, "evasion"), abs=1e-4
    )
    assert {path.parts[-4] for path in folder.glob("*/*/worker/locks")} == {"one", "two"}
    assert not list(folder.glob("*/*/worker/fits/*"))

    again = start(bench, "run", "--system", "chunk-maxpool", "--split=test", *sets(tiny), *on_ray)
    assert cb.find_run(result(again)[0]["run"]).record.fits == remote.record.fits


def test_a_suite_and_a_search_run_on_the_cluster(bench, cluster, tiny_nli):
    suite, log = result(start(bench, "suite", "nli", *sets(tiny_nli), *cluster[1]))
    assert all(len(row["runs"]) == 2 for row in suite["rows"])
    assert (log.count("is done"), log.count(": fit 1")) == (7, 0)
    words = "tune", "--system", "tfidf", "--trials", 3
    local = bench.json(*words, *SAMPLE, "--runs-dir", "local")
    assert result(start(bench, *words, *cluster[1]))[0]["trials"] == local["trials"]


def test_a_jobs_error_comes_back_as_a_message(bench, cluster):
    process = start(bench, "run", "--system", "llm-prompt", *cluster[1])
    log = process.communicate(timeout=120)[1]
    assert "Error: llm-prompt has no default endpoint" in log
    assert "Traceback" not in log


def test_a_client_address_connects(bench, cluster):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    options = "--address", cluster[1][-1], "--host", "127.0.0.1", "--port", port, "--mode", "legacy"
    command = [sys.executable, "-m", "ray.util.client.server", *options]
    with subprocess.Popen(command, env=os.environ | LOOPBACK) as server:
        try:
            while server.poll() is None:
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.1)
            on_ray = "--executor", "ray", "--address", f"ray://127.0.0.1:{port}"
            assert result(start(bench, "run", "--system", "majority", *on_ray))[0]["items"] == 30
        finally:
            server.terminate()


@pytest.mark.skipif(shutil.which("nvidia-smi"), reason="its GPU node is one by name only")
def test_cuda_waits_for_a_gpu_node(bench, cluster):
    process = start(bench, "run", "--system", "majority", "--device", "cuda", *cluster[1])
    assert any("waits for one" in line for line in process.stderr)
    time.sleep(1)
    assert process.poll() is None
    print(file=cluster[2], flush=True)
    assert "finds no such GPU" in process.communicate(timeout=120)[1]  # said by the new node


def test_without_an_address_it_starts_a_local_instance(bench):
    words = "run", "--system", "majority", *SAMPLE, "--executor", "ray", "--format", "json"
    found, log = result(bench.start(*words))
    assert (found["items"], log.count("is done")) == (30, 1)


def test_an_address_where_nothing_listens(bench):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    process = start(bench, "run", "--system", "majority", "--executor=ray", "--address", address)
    assert "Can't reach Ray" in process.communicate(timeout=60)[1]
