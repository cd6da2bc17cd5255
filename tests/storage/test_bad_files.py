import io
import pickle
import zipfile

import numpy as np
import pytest

import gp
from gp.storage import archive
from tests.storage.files import assert_same, edit
from tests.support import peak_bytes, sine_model


def test_every_truncation_is_reported(path):
    sine_model(3).save(path)
    whole = path.read_bytes()
    for size in [*range(6), *range(6, len(whole), 37), len(whole) - 1]:
        path.write_bytes(whole[:size])
        with pytest.raises(ValueError, match=r"model\.npz.*truncated"):
            gp.load(path)


def test_a_flipped_bit_is_reported_or_harmless(path):
    (model := sine_model(3)).save(path)
    whole, reports = path.read_bytes(), []
    places = [*range(0, len(whole) - 200, 13), *range(len(whole) - 200, len(whole))]
    for i in places:
        path.write_bytes(whole[:i] + bytes([whole[i] ^ 1 << i % 8]) + whole[i + 1 :])
        try:
            loaded = gp.load(path)
        except ValueError as error:
            reports.append(str(error))
        else:
            assert_same(loaded, model, [1])
    assert len(reports) > len(places) / 2 and all("damaged" in report for report in reports)


def test_a_long_array_whose_stated_length_has_shrunk_is_reported(path):
    gp.GP(gp.RBFKernel(), np.arange(3000), np.ones(3000)).save(path)
    path.write_bytes(path.read_bytes().replace(b"(3000,)", b"(1000,)"))
    with pytest.raises(ValueError, match=r"damaged.*CRC"):
        gp.load(path)


@pytest.mark.parametrize(
    "write",
    [
        lambda file: file.write(b"x,y\n1,2\n"),
        lambda file: pickle.dump(sine_model(), file),
        lambda file: np.save(file, [1.0]),
        lambda file: np.savez(file, x=[1.0]),
        lambda file: np.savez(file),
    ],
)
def test_a_foreign_file_is_reported(write, path):
    with path.open("wb") as file:
        write(file)
    with pytest.raises(ValueError, match="not a model saved by gp"):
        gp.load(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda h, m: h.update(version=archive.VERSION + 1, objects=None), "newer than this gp"),
        (lambda h, m: h["objects"][0].update(type="FutureKernel"), "FutureKernel.*newer gp"),
        (lambda h, m: h.update(version="1"), "damaged"),
        (lambda h, m: h.update(objects=[]), "damaged"),
        (lambda h, m: h.update(objects=h["objects"][:1]), "not a saved model"),
        (lambda h, m: h["objects"][0]["fields"].update(w=-1), "damaged.*w must be"),
        (lambda h, m: m.update(array_0=np.ones((40, 2))), "damaged.*x has shape"),
        (lambda h, m: m.update(array_1=np.ones(3)), "damaged.*40 rows but y has 3"),
        (lambda h, m: m.update(array_1=np.full(40, np.nan)), "damaged.*finite"),
        (lambda h, m: m.update(array_1=np.ones(40, object)), "damaged.*allow_pickle"),
    ],
)
def test_contents_are_checked(change, message, path):
    sine_model().save(path)
    edit(path, change)
    with pytest.raises(ValueError, match=message):
        gp.load(path)


# ---- Small files that stand for much


def repacked(path, method=zipfile.ZIP_DEFLATED, **replaced):
    with zipfile.ZipFile(path) as file:
        entries = {name.removesuffix(".npy"): file.read(name) for name in file.namelist()}
    with zipfile.ZipFile(path, "w", method, compresslevel=1) as file:
        for name, content in (entries | replaced).items():
            file.writestr(f"{name}.npy", content)


def npy(shape, descr="<f8", size=0):
    header = {"descr": descr, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), header)
    return file.getvalue() + bytes(size)


def inserted(records, **fields):
    """An edit that puts records between the kernel's and the layout's, and changes the model's."""

    def change(header, members):
        kernel, layout, model = header["objects"]
        model["fields"].update(fields, layout={"object": len(records) + 1})
        header["objects"] = [kernel, *records, layout, model]
        members["array_9"] = np.zeros(2**16)

    return lambda path: edit(path, change)


def doubled(times, kind="SumKernel"):
    return [{"type": kind, "fields": {"parts": [{"object": i}] * 2}} for i in range(times)]


def wide_layout(header, members):
    header["objects"][1]["fields"]["n_columns"] = 10**12
    header["objects"][2]["fields"].update(x=None, y=None)


def deep_header(path):
    np.savez(path, gp_model=np.array("[" * 10**5))


BUMPS = {"type": "GaussianBasis", "fields": {"centers": {"array": "array_9"}, "width": 1}}
PRIOR = {"type": "GP", "fields": {"K": {"object": 17}}}


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda p: repacked(p, array_0=npy((10**13,))), "cannot hold the shape"),
        (lambda p: repacked(p, array_0=npy((-(10**6), -(10**6)))), "cannot hold the shape"),
        (lambda p: repacked(p, gp_model=npy((), "<U500000000")), "cannot hold the shape"),
        (lambda p: repacked(p, array_0=npy((0, 10**12))), "an empty array"),
        (lambda p: repacked(p, array_0=npy((10**12,), "|V0")), "an empty array"),
        (lambda p: repacked(p, array_9=npy((2**22,), size=2**25)), "would unpack to 33,"),
        (lambda p: repacked(p, zipfile.ZIP_BZIP2), "other than deflate"),
        (inserted(doubled(40), K={"object": 40}), "over 1,000,000 parts"),
        (inserted(doubled(40, "ProductKernel")), "over 1,000,000 parts"),
        (inserted(doubled(17) + [PRIOR] * 4), "over 1,000,000 parts"),
        (inserted([BUMPS] * 200), "used over 16 times"),
        (lambda p: edit(p, wide_layout), "damaged.*each of its 1000000000000 column"),
        (deep_header, "damaged"),
    ],
)
def test_a_small_file_cannot_ask_for_much(spoil, message, path):
    def load():
        with pytest.raises(ValueError, match=message):
            gp.load(path)

    sine_model().save(path)
    spoil(path)
    assert peak_bytes(load) < 10**7


def test_a_large_prior_mean_costs_nothing_until_it_is_used(path):
    waves = {"type": "FourierBasis", "fields": {"period": 10, "harmonics": 900}}
    sine_model(2000).save(path)
    inserted([waves], prior_mean={"object": 1})(path)
    assert peak_bytes(lambda: gp.load(path)) < 8 * 2000 * 1800 / 10


def test_a_file_that_another_program_has_compressed_opens(path):
    (model := sine_model()).save(path)
    repacked(path)
    assert_same(gp.load(path), model, [1])
