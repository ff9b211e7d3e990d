"""A build keeps within a container's limits, which mock cgroup files state."""

import os

import pytest

from shardsmith.core import resource_limits
from shardsmith.core.tasks import Task
from shardsmith.core.tuning import GB, MB
from shardsmith.shards.runners import threads

HOST_CORES, HOST_MEMORY = 64, 256 * GB
VERSION_1 = "5:memory:/pod/job\n4:cpu,cpuacct:/pod/job\n1:name=systemd:/\n0::/\n"
VERSION_2 = "0::/pod/job\n"


@pytest.fixture
def container(write, source, monkeypatch):
    """Puts this process on a large host, in the cgroups that some files describe."""
    sizes = {"SC_PAGE_SIZE": 4096, "SC_PHYS_PAGES": HOST_MEMORY // 4096}
    monkeypatch.setattr(os, "sysconf", sizes.get)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(HOST_CORES), raising=False)
    monkeypatch.setattr(resource_limits, "_MEMBERSHIPS", source / "memberships")
    monkeypatch.setattr(resource_limits, "_CGROUPS", source)

    def container(memberships, files):
        write("memberships", memberships)
        for name, content in files.items():
            write(name, f"{content}\n")

    return container


def quota(folder, microseconds):
    return {f"{folder}/cpu.cfs_quota_us": microseconds, f"{folder}/cpu.cfs_period_us": 100_000}


@pytest.mark.parametrize(
    ("memberships", "files", "cores"),
    [
        ("0::/\n", {"cpu.max": "200000 100000"}, 2),
        (VERSION_2, {"pod/job/cpu.max": "125000 50000"}, 3),
        (VERSION_2, {"pod/job/cpu.max": "10000 100000"}, 1),
        (VERSION_2, {"pod/job/cpu.max": "max 100000", "pod/cpu.max": "400000 100000"}, 4),
        (VERSION_2, {"pod/job/cpu.max": "max 100000"}, HOST_CORES),
        (VERSION_2, {"pod/job/cpu.max": "9900000 100000"}, HOST_CORES),
        (VERSION_2, {"pod/other/cpu.max": "200000 100000"}, HOST_CORES),
        (VERSION_1, quota("cpu/pod/job", 200_000), 2),
        (VERSION_1, quota("cpu", 200_000), 2),
        (VERSION_1, quota("cpu/pod/job", -1), HOST_CORES),
    ],
)
def test_cores_follow_the_tightest_quota(container, memberships, files, cores):
    container(memberships, files)
    assert resource_limits.available_cores() == cores


@pytest.mark.parametrize(
    ("memberships", "files", "memory"),
    [
        (VERSION_2, {"pod/job/memory.max": 2 * GB}, 2 * GB),
        (VERSION_2, {"pod/job/memory.max": 2 * GB, "pod/memory.high": GB}, GB),
        (VERSION_2, {"pod/job/memory.max": "max"}, HOST_MEMORY),
        (VERSION_1, {"memory/pod/job/memory.limit_in_bytes": GB}, GB),
        (VERSION_1, {"memory/memory.limit_in_bytes": GB}, GB),
        (VERSION_1, {"memory/memory.limit_in_bytes": 9223372036854771712}, HOST_MEMORY),
    ],
)
def test_memory_follows_the_tightest_limit(container, memberships, files, memory):
    container(memberships, files)
    assert resource_limits.available_memory() == memory


def test_a_system_without_cgroups_has_all_its_cores(container):
    assert resource_limits.available_cores() == HOST_CORES


@pytest.mark.parametrize(
    ("files", "workers", "task_memory", "expected"),
    [
        ({"cpu.max": "200000 100000"}, None, 0, 2),
        ({"cpu.max": "200000 100000"}, 5, 0, 5),
        ({"memory.max": GB}, None, 0, 4),
        ({"memory.max": 100 * MB}, None, 0, 1),
        ({"memory.max": 4 * GB}, None, GB, 3),
    ],
)
def test_threads_fit_the_container_unless_they_are_given(
    container, monkeypatch, files, workers, task_memory, expected
):
    sizes, make_pool = [], threads.ThreadPoolExecutor
    monkeypatch.setattr(
        threads, "ThreadPoolExecutor", lambda size, **_: sizes.append(size) or make_pool(size)
    )
    container("0::/\n", files)
    list(threads.ThreadRunner(workers)("Testing", [Task(int, 0, memory=task_memory)] * 2))
    assert sizes == [expected]
