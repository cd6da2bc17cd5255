import errno
import io
import os
import stat
import tempfile
from pathlib import Path

import numpy as np
import pytest

import gp
from gp.storage import limits
from tests.storage.files import reloaded
from tests.support import ClassicRBF, sine_model


@pytest.mark.parametrize("form", [str, Path])
@pytest.mark.parametrize("name", ["model", "Größe 1.gp", "m" * 255])
def test_the_path_is_used_exactly(form, name, tmp_path):
    assert reloaded(sine_model(), form(tmp_path / name)).s == 0.1
    assert os.listdir(tmp_path) == [name]


@pytest.mark.parametrize("failure", [OSError("disk full"), KeyboardInterrupt()])
def test_a_failed_write_leaves_the_old_file(failure, path, monkeypatch):
    def fail(file, **members):
        file.write(b"half")
        raise failure

    path.write_bytes(b"old")
    monkeypatch.setattr(np, "savez", fail)
    with pytest.raises(type(failure)):
        sine_model().save(path)
    assert path.read_bytes() == b"old" and os.listdir(path.parent) == [path.name]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX links and modes")
def test_overwriting_keeps_links_and_permissions(tmp_path, path):
    path.touch(0o600)
    (link := tmp_path / "latest").symlink_to(path)
    sine_model().save(link)
    assert link.is_symlink() and gp.load(path).s == 0.1 and path.stat().st_mode & 0o777 == 0o600


def refuse(*arguments, **keywords):
    raise PermissionError(errno.EPERM, "Operation not permitted")


def test_a_write_protected_file_is_not_replaced(path):
    path.write_bytes(b"old")
    path.chmod(0o444)
    with pytest.raises(PermissionError, match=r"write-protected.*model\.npz"):
        sine_model().save(path)
    assert path.read_bytes() == b"old" and os.listdir(path.parent) == [path.name]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes")
def test_saving_works_and_stays_private_where_modes_and_owners_cannot_be_set(path, monkeypatch):
    path.touch(0o600)
    monkeypatch.setattr(os, "chmod", refuse)
    monkeypatch.setattr(os, "chown", refuse)
    assert reloaded(sine_model(), path).s == 0.1 and access(path)[2] == 0o600


def access(path):
    status = path.stat()
    return status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode)


def give(path, owner, group, mode):
    if os.name != "posix" or os.geteuid() != 0:
        pytest.skip("only root can give a file away")
    path.write_bytes(b"old")
    os.chown(path, owner, group)
    path.chmod(mode)


def test_overwriting_keeps_the_owner_and_the_group(path):
    give(path, 1234, 5678, 0o660)
    assert reloaded(sine_model(), path).s == 0.1 and access(path) == (1234, 5678, 0o660)


def test_a_group_that_cannot_be_kept_does_not_pass_its_rights_to_another(path, monkeypatch):
    give(path, 0, 5678, 0o664)
    monkeypatch.setattr(os, "chown", refuse)
    sine_model().save(path)
    assert access(path)[2] == 0o644


def test_a_file_that_only_its_owner_may_write_is_not_replaced_by_another_user():
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        give(path := Path(folder, "theirs"), 1234, 5678, 0o644)
        (model := sine_model()).save(Path(folder, "mine"))
        os.seteuid(4321)
        try:
            with pytest.raises(PermissionError, match="theirs"):
                model.save(path)
        finally:
            os.seteuid(0)
        assert path.read_bytes() == b"old"


def test_a_bad_destination_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent.model"):
        sine_model().save(tmp_path / "absent" / "model")
    with pytest.raises(IsADirectoryError):
        sine_model().save(tmp_path)


def holding(value):
    model = sine_model(kernel=gp.RBFKernel() + (kernel := ClassicRBF()))
    kernel.extra = value
    return model


def half_replaced():
    model = sine_model()
    model.x = [1, 2]
    return model


def nested(depth):
    return [nested(depth - 1)] if depth else 0


def cyclic():
    items = []
    items.append(items)
    return holding(items)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: gp.GP(gp.RBFKernel(), prior_mean=[1, np.sin]), r"mean\[1\]: it is a function"),
        (lambda: gp.EvidenceApproximation(lambda x: x[:, None], [1], [1]), "basis: .* function"),
        (lambda: gp.EvidenceApproximation(lambda x: x[:, None], [1], [1]).to_gp(), "is a function"),
        (lambda: holding({"f": np.exp}), r"ClassicRBF.extra\['f'\]: it is a function"),
        (lambda: holding(np.array([None])), "of type ndarray"),
        (lambda: holding(io.StringIO()), "of type StringIO"),
        (lambda: type("Mine", (gp.GP,), {})(gp.RBFKernel()), "not subclasses"),
        (half_replaced, "x has 2 rows but y has 40"),
        (cyclic, "refers back"),
        (lambda: holding(nested(101)), "nested over 100 deep"),
        (lambda: holding(np.empty((0, 10**9))), "an empty array of shape"),
        (lambda: holding(np.zeros(1, "f," * 900)), "900 named fields"),
    ],
)  # fmt: skip
def test_what_cannot_come_back_is_refused_before_any_write(build, message, path):
    with pytest.raises(ValueError, match=message):
        build().save(path)
    assert not os.listdir(path.parent)


def test_a_model_is_saved_up_to_the_limit_on_parts_and_no_further(path, monkeypatch):
    monkeypatch.setattr(limits, "MOST_PARTS", 64)
    K = gp.ConstantKernel()
    for _ in range(5):
        K = gp.SumKernel(K, K)
    assert reloaded(gp.GP(K), path).var([0]) == [32]
    for larger in gp.SumKernel(K), gp.SumKernel(K, K):
        with pytest.raises(ValueError, match="cannot save this GP: it has over 64 parts"):
            gp.GP(larger).save(path)


@pytest.mark.parametrize(
    "value", [nested(100), np.zeros(1, [("größe λ", "f")] + [("", "f")] * 400)]
)
@pytest.mark.filterwarnings("ignore:Stored array in format 3.0")
def test_what_is_just_within_the_limits_comes_back(value, path):
    assert repr(reloaded(holding(value), path).K.parts[1].extra) == repr(value)
