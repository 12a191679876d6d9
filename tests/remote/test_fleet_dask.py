"""`vkbench fleet --scheduler`, on a real Dask cluster that listens on loopback."""

import functools
import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dask
import psutil
import pytest
from distributed import Client, LocalCluster

import vkbench
from tests.remote.servers import wait_until
from tests.remote.shelf import (
    ARCH,
    ASPECTS,
    attach_shelf,
    csv_rows,
    hold_at_first_dispatch,
    is_running,
    statuses,
    write_case,
)
from vkbench.fleets.cluster import open_cluster
from vkbench.fleets.members import Reach
from vkbench.fleets.record import folder_name

SOON = {
    "distributed.scheduler.locks.lease-timeout": "5s",
    "distributed.scheduler.locks.lease-validation-interval": "1s",
    "distributed.worker.profile.enabled": False,
}
ON_LOOPBACK = {
    "threads_per_worker": 1,
    "host": "127.0.0.1",
    "dashboard_address": "127.0.0.1:0",
    "scheduler_kwargs": {"dashboard": False},
    "memory_limit": 0,
}


@pytest.fixture
def cluster(adb, sshd, tmp_path):
    """Its workers inherit the way to the tests' adb server and sshd."""
    with (
        dask.config.set({**SOON, "temporary-directory": str(tmp_path / "dask")}),
        LocalCluster(n_workers=2, **ON_LOOPBACK) as started,
        Client(started, set_as_default=False) as client,
    ):
        client.wait_for_workers(2)
        yield client


def job_of(phone):
    wanted = f"--android={phone.serial}"
    everything = psutil.Process().children(recursive=True)
    (job,) = (each for each in everything if wanted in command_line(each))
    return job


def command_line(process):
    try:
        return process.cmdline()
    except psutil.Error:
        return []


def test_a_split_tuning_outlives_a_killed_worker(attach, cluster, tmp_path):
    phones, out, case = attach_shelf(attach, 3), tmp_path / "out", write_case(tmp_path)
    arrived, released = hold_at_first_dispatch(phones[0])
    told = []
    with ThreadPoolExecutor() as pool:
        running = pool.submit(
            vkbench.fleet,
            "tune",
            case,
            ssh="board",
            local=False,
            scheduler=cluster.scheduler.address,
            out=out,
            progress=lambda name, label, done: told.append((name, label)),
        )
        wait_until(lambda: arrived.is_set() or running.done())
        assert not running.done(), running.result().rows
        job = job_of(phones[0])
        job.parent().kill()
        wait_until(lambda: not is_running(job))
        released.set()
        result = running.result()
    names = ["board", *(phone.serial for phone in phones)]
    assert statuses(out) == dict.fromkeys(names, "done")
    assert told.count((phones[0].serial, "starting")) >= 2
    runs = [out / folder_name(phone.serial) for phone in phones]
    saved = [json.loads((run / "tune.json").read_bytes()) for run in runs]
    assert saved[0]["files"][0] == str(runs[0] / "tune.json")
    tried = sorted(trial["params"]["block"] for each in saved for trial in each["trials"])
    assert tried == [16, 32, 64, 128]  # each by one phone
    assert sum((run / "finals" / "tune.html").exists() for run in runs) == 1
    (shared,) = result.compromises
    assert shared.devices == 2 and shared.is_final and len(shared.settings) == 4


def test_three_phones_and_a_host_give_one_page_past_a_pulled_cable_and_lost_workers(
    attach, adb, cluster, tmp_path
):
    phone, *others = attach_shelf(attach, 3)
    names = ["board", phone.serial, *(each.serial for each in others)]
    out, address = tmp_path / "out", cluster.scheduler.address
    settings = {"scheduler": address, "out": out}

    @functools.cache
    def scratch():
        (flag,) = (word for word in command_line(job_of(phone)) if word.startswith("--out="))
        return Path(flag.removeprefix("--out="))

    def unplug_in_the_second_aspect(line):
        if line.startswith("dispatch") and (scratch() / f"{ASPECTS[0]}.csv").exists():
            phone.pull_cable()

    phone.on_step = unplug_in_the_second_aspect
    vkbench.fleet(*ARCH, ssh="board", local=False, **settings)
    assert statuses(out) == dict.fromkeys(names, "done") | {phone.serial: "failed"}
    assert "was disconnected" in csv_rows(out)[phone.serial]["reason"]
    run = out / folder_name(phone.serial)
    finished = (run / f"{ASPECTS[0]}.csv").read_bytes()

    adb.plug_in(phone)
    arrived, released = hold_at_first_dispatch(phone)
    workers = [psutil.Process(pid) for pid in cluster.run(os.getpid).values()]
    with ThreadPoolExecutor() as pool:
        running = pool.submit(vkbench.fleet, resume=True, **settings)
        wait_until(lambda: arrived.is_set() or running.done())
        assert not running.done(), running.result().rows
        for worker in workers:
            worker.kill()
        (row,) = (each for each in running.result().rows if each.status != "done")
    released.set()
    assert "its Dask worker was lost" in row.reason

    with pytest.raises(vkbench.UsageError, match="give --scheduler again"):
        vkbench.fleet(resume=True, out=out)
    cluster.wait_for_workers(2)  # their nannies start new ones
    assert vkbench.fleet(resume=True, **settings).is_complete
    assert (run / f"{ASPECTS[0]}.csv").read_bytes() == finished
    page = (out / "fleet.html").read_text("utf-8")
    assert all(f'href="{folder_name(name)}/report.html"' in page for name in names)


def test_a_fleet_waits_a_while_for_the_first_worker(tmp_path, monkeypatch):
    with (
        dask.config.set({**SOON, "temporary-directory": str(tmp_path / "dask")}),
        LocalCluster(n_workers=0, processes=False, protocol="tcp://", **ON_LOOPBACK) as started,
        open_cluster(started.scheduler_address) as pool,
    ):
        with monkeypatch.context() as patch, pytest.raises(vkbench.UsageError, match="no workers"):
            patch.setattr("vkbench.fleets.cluster.CONNECT_SECONDS", 0.1)
            pool.find(Reach())
        monkeypatch.setattr("vkbench.fleets.cluster.CONNECT_SECONDS", 120)
        threading.Timer(0.5, started.scale, [1]).start()
        assert pool.find(Reach()) == []
