from types import SimpleNamespace

import numpy as np
import psutil
import pytest

import gp
from gp._backend import memory
from gp._backend.cpu import CPU, Backend

GB = 10**9
MACHINE = 64 * GB
NO_LIMIT = 9223372036854771712  # as version 1 writes it


@pytest.fixture(autouse=True)
def system(tmp_path, monkeypatch):
    """Describes the process in made-up files, and gives the folder where cgroups are mounted."""
    monkeypatch.delenv("GP_MEMORY_GB", raising=False)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=MACHINE))
    monkeypatch.setattr(memory, "_PROCESS", tmp_path)

    def describe(groups, mount, root="/"):
        place = tmp_path / "control groups"
        escaped = place.as_posix().replace(" ", r"\040")
        (tmp_path / "cgroup").write_text(groups + "\n", newline="")
        (tmp_path / "mountinfo").write_text(
            "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
            f"30 22 0:26 {root} {escaped} rw,nosuid shared:4 - {mount}\n",
            newline="",
        )
        return place

    return describe


def write(folder, files, counts):
    folder.mkdir(parents=True, exist_ok=True)
    stat = "\n".join(f"{name} {count}" for name, count in counts.items())
    for name, content in (files | {"memory.stat": stat}).items():
        (folder / name).write_text(f"{content}\n", newline="")


def version_1(folder, limit, usage, **counts):
    write(folder, {"memory.limit_in_bytes": limit, "memory.usage_in_bytes": usage}, counts)


def version_2(folder, limit, usage, **counts):
    write(folder, {"memory.max": limit, "memory.current": usage}, counts)


V1, V2 = "cgroup cgroup rw,memory", "cgroup2 cgroup2 rw,nsdelegate"


def test_without_cgroups_the_machines_memory_counts():
    assert CPU.free_memory() == MACHINE


@pytest.mark.parametrize(
    ("limit", "free"), [(4 * GB, 3 * GB), ("max", MACHINE), (99 * GB, MACHINE), (GB // 2, 0)]
)
def test_a_containers_limit_counts_where_it_is_lower(system, limit, free):
    version_2(system("0::/", V2), limit, GB)
    assert CPU.free_memory() == free


def test_cached_files_are_free_but_shared_memory_is_not(system):
    counts = {"file": 6 * GB, "shmem": GB, "active_file": 2 * GB, "inactive_file": 3 * GB}
    version_2(system("0::/", V2), 8 * GB, 8 * GB, **counts)
    assert CPU.free_memory() == 5 * GB


@pytest.mark.parametrize(
    ("groups", "mount", "fill", "none"),
    [("0::/job/step/task", V2, version_2, "max"),
     ("5:cpu:/other\n4:memory:/job/step/task\n0::/", V1, version_1, NO_LIMIT)],
)  # fmt: skip
def test_the_ancestor_with_the_least_left_decides(system, groups, mount, fill, none):
    top = system(groups, mount)
    fill(top / "job/step/task", none, GB)
    fill(top / "job/step", 6 * GB, GB)
    fill(top / "job", 10 * GB, 8 * GB)
    fill(top / "other", GB, GB)
    assert CPU.free_memory() == 2 * GB


def test_a_container_may_mount_only_its_own_group(system):
    top = system(r"4:memory:/pods/a\x2db", V1, root=r"/pods/a\134x2db")
    counts = {"inactive_file": 0, "total_inactive_file": GB, "total_active_file": GB}
    version_1(top, NO_LIMIT, 3 * GB, hierarchical_memory_limit=4 * GB, **counts)
    assert CPU.free_memory() == 3 * GB


def test_a_job_over_the_limit_is_refused_until_the_override_allows_it(system, monkeypatch):
    version_2(system("0::/", V2), GB // 100, 0)
    x = np.arange(3000.0)
    with pytest.raises(MemoryError, match=r"needs 0\.1 GB .* 0\.0 GB are free.*GP_MEMORY_GB"):
        gp.ConstantKernel()(x, x)
    monkeypatch.setenv("GP_MEMORY_GB", "0.5")
    assert CPU.free_memory() == GB // 2
    assert gp.ConstantKernel()(x, x).shape == (3000, 3000)


@pytest.mark.parametrize("given", ["16GB", "0", "-1", "nan", "inf", "1,5"])
def test_a_bad_override_is_named(given, monkeypatch):
    monkeypatch.setenv("GP_MEMORY_GB", given)
    with pytest.raises(ValueError, match=f"GP_MEMORY_GB must be a positive number.*'{given}'"):
        CPU.require(GB, "A job", "")


def test_another_devices_refusal_does_not_offer_the_override():
    device = type("Device", (Backend,), {"memory": "GPU memory"})()
    with pytest.raises(MemoryError, match=r"GB are free\. Use less\.$"):
        device.require(MACHINE, "A job", "Use less.")


def test_a_refusal_shows_enough_digits_to_tell_its_numbers_apart(monkeypatch):
    monkeypatch.setenv("GP_MEMORY_GB", "2")
    with pytest.raises(MemoryError, match=r"needs 2\.004 GB of memory, and 2\.000 GB are free"):
        CPU.require(2_004_000_000 // 8, "A job", "")
