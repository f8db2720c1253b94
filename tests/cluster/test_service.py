"""Real schedulers, workers and an S3 server, all started here and all on loopback."""

import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import xarray as xr

import cluster
import sweep
from cluster.certificates import make_certificates
from sweep import InputError

HTTP_ON_LOOPBACK = ("--no-dashboard", "--dashboard-address", "127.0.0.1:0")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def listening(process):
    family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
    return {c.laddr for member in family for c in member.net_connections() if c.status == "LISTEN"}


def blocks_done(cube):
    return len(list(Path(cube).glob("status/c/*/0")))


@pytest.fixture(scope="module")
def dask_cluster(start, wait_for):
    """Dask's own programs: `dask scheduler` and two `dask worker`s."""
    address = f"tcp://127.0.0.1:{(port := free_port())}"
    scheduler = start("dask", "scheduler", "--host", "127.0.0.1", "--port", port, *HTTP_ON_LOOPBACK)
    for _ in range(2):
        start("dask", "worker", address, "--host", "127.0.0.1", "--nthreads", 1, *HTTP_ON_LOOPBACK)
    wait_for(lambda: any(place.port == port for place in listening(scheduler)))
    with cluster.connect(address) as client:
        client.wait_for_workers(2, timeout=120)
        yield SimpleNamespace(address=address, client=client, scheduler=scheduler)


def test_processes_and_a_cluster_give_the_bits_of_threads(study, dask_cluster, start, stored_bits):
    local = start("cluster.cli", "run", study, "-o", "processes.zarr", "--workers", 2)
    cluster.run(study, "threads.zarr")
    cluster.run(study, "cluster.zarr", scheduler=dask_cluster.address)
    assert local.wait(timeout=120) == 0
    assert stored_bits("threads.zarr") == stored_bits("processes.zarr") == stored_bits("cluster.zarr")
    assert cluster.jobs(dask_cluster.client) == []


def test_a_job_outlives_its_client_and_a_worker(gated_study, dask_cluster, start, wait_for, stored_bits):
    study, client = gated_study(), dask_cluster.client
    cluster.run(study, "undisturbed.zarr")
    Path("hold").touch()
    submitter = start("cluster.cli", "run", study, "--scheduler", dask_cluster.address)
    wait_for(lambda: blocks_done("gated.zarr") and cluster.jobs(client))
    submitter.kill()
    Path("gated.py").unlink()  # the source travels in the cube
    os.kill(min(client.run(os.getpid).values()), signal.SIGKILL)
    Path("hold").unlink()
    wait_for(lambda: cluster.status("gated.zarr").complete)
    assert stored_bits("gated.zarr") == stored_bits("undisturbed.zarr")


def test_two_jobs_take_turns_and_cancelling_one_leaves_the_other(
    gated_study, dask_cluster, command, wait_for
):
    study, scheduler = gated_study(samples=64, pause=0.1), ("--scheduler", dask_cluster.address)
    assert command("run", study, "-o", "first.zarr", "--detach", *scheduler).code == 0
    wait_for(lambda: blocks_done("first.zarr") >= 12)
    cluster.submit(study, "second.zarr", client=dask_cluster.client)
    wait_for(lambda: blocks_done("second.zarr") >= 2)
    before = blocks_done("first.zarr")
    wait_for(lambda: blocks_done("second.zarr") >= 10)
    assert before + 3 <= blocks_done("first.zarr") < 64
    jobs = json.loads(command("status", "--json", *scheduler).out)
    assert {Path(job["cube"]).name: job["state"] for job in jobs} == {
        "first.zarr": "running",
        "second.zarr": "running",
    }
    assert cluster.status("first.zarr").seconds_left > 0

    assert command("cancel", "first.zarr", *scheduler).code == 0
    at_cancellation = blocks_done("first.zarr")
    wait_for(lambda: cluster.status("second.zarr").complete)
    assert blocks_done("first.zarr") <= at_cancellation + 4
    assert command("cancel", "first.zarr", *scheduler).code == 2


def test_workers_that_cannot_see_the_cube_or_differ_in_version_are_refused(study, dask_cluster, monkeypatch):
    # This path is the working directory to this process, and another folder to the workers.
    if sys.platform == "linux":
        with pytest.raises(InputError, match="cannot see the cube"):
            cluster.run(study, "/proc/self/cwd/unshared.zarr", client=dask_cluster.client)
    monkeypatch.setattr("sweep.__version__", "0.0.0")
    with pytest.raises(InputError, match=r"this machine has 0\.0\.0"):
        cluster.run(study, client=dask_cluster.client)
    assert not Path("decay.zarr").exists()


def test_a_crash_in_one_sample_loses_no_other_block(study, dask_cluster):
    Path("m.py").write_text(
        "import os\ndef f(k=1.0):\n    return os.kill(os.getpid(), 11) if k == 3 else {'x': k}"
    )
    Path("m.toml").write_text(
        'model = "m.py:f"\nexperiments.e.times = [0]\nparameters.k.grid = [1,2,3,4,5,6]\n[sweep]'
    )
    with pytest.raises(cluster.RunError, match="in block 2: the model crashes"):
        cluster.run("m.toml", client=dask_cluster.client)
    assert sweep.open_cube("m.zarr", partial=True)["status"].values.ravel().tolist() == [1, 1, 0, 1, 1, 1]


def test_a_run_resumes_after_its_scheduler_is_killed(gated_study, dask_cluster, start, wait_for, stored_bits):
    """The last test of this cluster."""
    study = gated_study()
    cluster.run(study, "undisturbed.zarr")
    Path("hold").touch()
    client = start("cluster.cli", "run", study, "--scheduler", dask_cluster.address, stderr=subprocess.PIPE)
    wait_for(lambda: blocks_done("gated.zarr") and cluster.jobs(dask_cluster.client))
    dask_cluster.client.close()
    dask_cluster.scheduler.kill()
    _, errors = client.communicate(timeout=60)
    assert client.returncode == 1 and "sweep resume gated.zarr" in errors and "Traceback" not in errors
    Path("hold").unlink()
    cluster.resume("gated.zarr")
    assert stored_bits("gated.zarr") == stored_bits("undisturbed.zarr")


def test_local_processes_listen_on_loopback_only(gated_study, start, wait_for):
    study = gated_study()
    Path("hold").touch()
    process = start("cluster.cli", "run", study, "--workers", 1)
    wait_for(lambda: blocks_done("gated.zarr"))
    assert {place.ip for place in listening(process)} == {"127.0.0.1"}
    Path("hold").unlink()
    assert process.wait(timeout=60) == 0


def test_a_run_over_tls_into_s3_reads_back_with_plain_xarray(study, start, wait_for, command, monkeypatch):
    import boto3

    s3_port, port = free_port(), free_port()
    for name, value in {
        "AWS_ACCESS_KEY_ID": "dummy-key",
        "AWS_SECRET_ACCESS_KEY": "dummy-secret",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{s3_port}",
        "AWS_EC2_METADATA_DISABLED": "true",
    }.items():
        monkeypatch.setenv(name, value)
    assert command("certificates", "tls").code == 0 and command("certificates", "tls").code == 2
    address = f"tls://127.0.0.1:{port}"
    s3 = start("moto.server", "--host", "127.0.0.1", "--port", s3_port, stderr=subprocess.DEVNULL)
    scheduler = start("cluster.cli", "scheduler", "--tls", "tls", "--port", port)
    worker = start("cluster.cli", "worker", address, "--tls", "tls", "--processes", 1, "--host", "127.0.0.1")
    wait_for(lambda: listening(s3) and any(place.port == port for place in listening(scheduler)))
    bucket = boto3.resource("s3").create_bucket(Bucket="cubes")

    ran = command("run", study, "-o", "s3://cubes/decay.zarr", "--scheduler", address, "--tls", "tls")
    assert ran.code == 0, ran.err
    xr.testing.assert_equal(xr.open_zarr("s3://cubes/decay.zarr"), cluster.run(study))
    assert not any(b"dummy-" in file.get()["Body"].read() for file in bucket.objects.all())
    assert {place.ip for place in listening(scheduler) | listening(worker)} == {"127.0.0.1"}

    asked = ["query", "s3://cubes/decay.zarr", "--where", "k < 1.25", "-o", "s3://cubes/half.zarr"]
    assert "Wrote 15,000 samples" in command(*asked, "--scheduler", address, "--tls", "tls").out
    here = sweep.query("decay.zarr", "k < 1.25")
    assert sweep.query("s3://cubes/decay.zarr").write("s3://cubes/shards.zarr") == 30_000
    for there in (sweep.query("s3://cubes/half.zarr"), sweep.query("s3://cubes/shards.zarr", "k < 1.25")):
        xr.testing.assert_equal(there.quantiles("x"), here.quantiles("x"))

    bucket.Object("decay.zarr/x/c/1/0/0").put(Body=b"damaged")
    assert cluster.verify("s3://cubes/decay.zarr", repair=True).blocks_undone == 1
    xr.testing.assert_equal(cluster.resume("s3://cubes/decay.zarr"), sweep.open_cube("decay.zarr"))
    assert cluster.run(study, "s3://cubes/decay.zarr", overwrite=True).attrs["complete"]
    missing = command("run", study, "-o", "s3://absent/decay.zarr")
    assert missing.code == 2 and "s3://absent/decay.zarr" in missing.err

    # A stranger who trusts this cluster's authority, but whose own certificate is from another.
    make_certificates("stranger")
    Path("stranger/ca.pem").write_bytes(Path("tls/ca.pem").read_bytes())
    monkeypatch.setattr("cluster.connections._CONNECT_SECONDS", 1)
    for scheduler_address, tls in (
        (address, "stranger"),
        (address, None),
        (address.replace("tls", "tcp"), None),
    ):
        with pytest.raises(InputError, match="Cannot connect"):
            cluster.connect(scheduler_address, tls)
