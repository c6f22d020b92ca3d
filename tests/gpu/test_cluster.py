"""Building and measuring on a real Dask cluster on loopback, whose workers die midway."""

import os
import shutil
import socket
import subprocess
import sys

import pytest

import ptxlab
from ptxlab.errors import UsageError
from ptxlab.gpu import NoGpu
from ptxlab.pipeline import cluster
from tests.gpu import folders
from tests.gpu.support import RIGHT, SLOW, standin_environment

distributed = pytest.importorskip("distributed")

DYING = """
import os
if os.environ.get("DOOMED") and not os.path.exists({marker!r}):
    os.mkdir({marker!r})
    os.kill(int(os.environ["DOOMED"]), 9)
"""


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 2, "host": "127.0.0.1", "dashboard_address": None}
    environment = standin_environment() | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with (
        # By default the cluster gives up on a killed worker that takes 15 s to start again.
        pytest.importorskip("dask").config.set({"distributed.deploy.lost-worker-timeout": "1h"}),
        distributed.LocalCluster(**options, env=environment, silence_logs=50) as local,
        distributed.Client(local, set_as_default=False) as client,
    ):
        yield client


def prepare(client, *knobs):
    """Give each worker its stand-in GPU, and let a case.py find the worker to kill."""
    client.wait_for_workers(2)
    for worker, own in zip(client.nthreads(), knobs, strict=True):
        environment = standin_environment(**own)
        client.run(lambda e=environment: os.environ.update(e, DOOMED=str(os.getpid())), workers=[worker])


def test_a_build_gives_the_local_rows_though_a_worker_is_killed(client, tmp_path, monkeypatch):
    doomed = ptxlab.new(tmp_path / "doomed") and tmp_path / "doomed" / "case.py"
    doomed.write_text(doomed.read_text() + DYING.format(marker=str(tmp_path / "died")))
    request = {"benchmarks": ["saxpy", doomed.parent], "aggregates": "default,byref"}
    prepare(client, {}, {})
    monkeypatch.setenv("PTXLAB_CACHE", str(tmp_path / "cache"))
    remote = ptxlab.build(**request, scheduler=client.scheduler.address, out=tmp_path / "remote")
    assert (tmp_path / "died").exists()
    shutil.rmtree(tmp_path / "cache")
    local = ptxlab.build(**request, out=tmp_path / "local")
    assert set(local.variants["status"]) == {"ok"} and remote.variants.equals(local.variants)


def test_measuring_survives_a_killed_worker_and_uses_every_card(client, tmp_path):
    table = {name: {"clang": RIGHT, "gcc": SLOW} for name in "abcd"}
    cases = {"c": DYING.format(marker=str(tmp_path / "died")) + folders.CASE}
    prepare(client, {"uuid": "first"}, {"uuid": "second"})
    lab = ptxlab.measure(folders.build(tmp_path / "results", table, cases=cases), scheduler=client)
    assert (tmp_path / "died").exists()
    assert ptxlab.compare(lab).ratios["verdict"].tolist() == ["slower"] * 4
    assert lab.times.runs["a"]["card"]["uuid"] != lab.times.runs["b"]["card"]["uuid"]


def test_the_command_measures_through_a_schedulers_address(client, tmp_path):
    prepare(client, {}, {})
    path = folders.build(tmp_path, {"a": {"clang": RIGHT, "gcc": SLOW}})
    command = [sys.executable, "-m", "ptxlab", "measure", path, "--scheduler", client.scheduler.address]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0 and "2 of 2 rows have times" in done.stdout, done.stderr


def test_workers_that_share_a_card_take_turns(client, tmp_path):
    def exclusively():
        import time

        (tmp_path / "busy").mkdir()
        time.sleep(0.2)
        (tmp_path / "busy").rmdir()
        return "alone"

    prepare(client, {}, {})
    gpus = cluster.ClusterGpus(client, ())
    assert list(gpus.map(lambda job: exclusively, iter("abc"))) == [(job, "alone") for job in "abc"]


def test_one_model_is_used_and_workers_without_a_gpu_are_passed_over(client):
    prepare(client, {"name": "A", "uuid": "a"}, {"name": "B", "uuid": "b"})
    assert cluster.ClusterGpus(client, {"A"}).model == "A"
    prepare(client, {"init": 100}, {"name": "B"})
    assert cluster.ClusterGpus(client, {"A"}).model == "B"
    prepare(client, {"init": 100}, {"init": 100})
    with pytest.raises(NoGpu, match="no worker of the cluster can measure"):
        cluster.ClusterGpus(client, ())


def test_a_scheduler_that_does_not_answer_is_a_wrong_call(monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        with pytest.raises(UsageError, match="cannot reach"), cluster.connected(address):
            pass
