import operator

import numpy as np
import pytest
from hypothesis import assume, example, given
from hypothesis import strategies as st
from scipy import special

from gp._autodiff import Jet, Products
from gp._autodiff.functions import SUPPORTED
from tests.support import assert_close

torch = pytest.importorskip("torch", reason="needs PyTorch, which `make test-torch` installs")

from gp._backend.torch import DeviceArray, TorchBackend, functions, tensors  # noqa: E402

A, B = np.random.default_rng(0).uniform(0.1, 0.9, (2, 3, 4))

CALLS = {
    "arccosh": lambda a, b: np.arccosh(1 + a),
    "sinc": lambda a, b: np.sinc(a - b),
    "where": lambda a, b: np.where(a > b, a, 0.1) + np.where(a > b, 0.1, 0.3),
    "clip": lambda a, b: np.clip(a, 0.3, b) + a.clip(max=0.6) + np.clip(b, a_min=0.4, a_max=None),
    "sum": lambda a, b: np.sum(a, axis=-1, keepdims=True) + b.sum(0) + a.sum(),
    "mean": lambda a, b: np.mean(a, 0) + b.mean(axis=(0, 1)),
    "copy": lambda a, b: np.copy(a),
    "prod": lambda a, b: np.prod(a, axis=0) + b.prod(),
    "norm": lambda a, b: np.linalg.norm(a, axis=-1) + np.linalg.norm(b, 1, -1),
    "dot": lambda a, b: np.dot(a, b[0]) + np.dot(a, [1, 2, 3, 4]),
    "matmul": lambda a, b: a @ b[0] + a @ B[0],
    "outer": lambda a, b: np.outer(a, b),
    "ravel": lambda a, b: np.ravel(a.T),
    "vander": lambda a, b: np.vander(a[0], 3) + np.vander(b[0], N=3, increasing=True),
    "polyval": lambda a, b: np.polyval([1, 2, 3], a),
    **{
        name: lambda a, b, name=name: getattr(np, name)([a, b, B])
        for name in ("stack", "hstack", "vstack", "column_stack", "concatenate")
    },
}


def call_of(name):
    if name in CALLS:
        return CALLS[name]
    ufunc = getattr(np, name, None) or getattr(special, name)
    return lambda a, b: ufunc(*(a, b)[: ufunc.nin])


def assert_same(backend, answer, expected):
    assert isinstance(answer, DeviceArray)
    assert backend.get(answer).dtype == expected.dtype
    assert_close(backend.get(answer), expected, 1e-13)


# The maximum over all points is of use to a mean, but not to a kernel.
@pytest.mark.parametrize("name", sorted(set(SUPPORTED) - {"max"}))
def test_every_function_of_a_formula_has_numpys_value_and_derivatives(backend, name):
    call, a, b = call_of(name), backend.put(A), backend.put(B)
    assert_same(backend, call(a, b), call(A, B))
    u, v = (Jet.variable(np.float64(value), key, 2) for key, value in enumerate((0.7, 0.9)))
    jet, expected = call(u * v * a, b * v), call(u * v * A, B * v)
    assert_same(backend, jet.value, expected.value)
    for order in (1, 2):
        for key, partial in expected.partials(order).items():
            zero = 0 * jet.value
            answer = Products().evaluate(jet.partials(order)[key]) + zero
            expected_partial = Products().evaluate(partial) + backend.get(zero)
            np.testing.assert_allclose(backend.get(answer), expected_partial, 1e-11, 1e-13)


@pytest.mark.parametrize("name", sorted(functions.UFUNCS.keys() - CALLS.keys()))
def test_every_ufunc_is_numpys_with_an_array_or_a_number_on_either_side(backend, name):
    call = call_of(name)
    a, b = (A > 0.5, B > 0.5) if name.startswith(("bitwise", "invert")) else (A, B)
    assert_same(backend, call(backend.put(a), b[0]), call(a, b[0]))
    assert_same(backend, call(backend.put(a), b[0, 0]), call(a, b[0, 0]))
    if isinstance(answer := call(a[0, 0], backend.put(b)), DeviceArray):
        assert_same(backend, answer, call(a[0, 0], b))


@given(
    st.sampled_from([operator.add, operator.sub, operator.mul, operator.truediv, operator.pow]),
    st.floats(0.1, 9),
    st.sampled_from([float, np.float64, np.array, lambda number: [number]]),
)
def test_a_mask_and_a_number_make_float64(operation, number, kind):
    cpu, mask = TorchBackend("cpu"), A > 0.5
    assert_same(cpu, operation(cpu.put(mask), kind(number)), operation(mask, kind(number)))
    if operation is not operator.truediv:
        assert_same(cpu, operation(kind(number), cpu.put(mask)), operation(kind(number), mask))


def test_writes_go_through_views_and_never_reach_the_host_array(backend):
    def edited(a):
        a[1:, ::2] *= 0.1
        a.T[0] -= B[:, 0]
        a[a > 0.6] = 0.1
        a[:, [3, 1]] = a[:, :2] > 0.2
        a **= 2
        a.copy()[...] = 0
        return a

    original = A.copy()
    assert_same(backend, edited(backend.put(original)), edited(A.copy()))
    assert (original == A).all()


OVERLAPS = [
    "a[:, 1:] -= a[:, :-1]",
    "a[1:] += a[:-1]",
    "a /= a[:, :1]",
    "a *= a[0]",
    "a *= a",
    "a[:, :3] += a[:, :3].T",
    "a[:, 1:] **= a[:, :-1]",
    "a[:, 1:] = a[:, :-1]",
    "a[1:] = a[:-1]",
    "a[:, :3] = a[:, :3].T",
    "a[:, [1, 2]] = a[:, :2]",
    "a[[1, 2, 0]] = a",
    "m = a[:, :3] < 0.7; m[m] = False; a[:, :3] = m",
]


@pytest.mark.parametrize("statement", OVERLAPS)
def test_a_write_reads_an_overlapping_view_as_it_was_before(backend, statement):
    a, expected = backend.put(A), A.copy()
    for each in (a, expected):
        exec(statement, {"a": each})
    assert_same(backend, a, expected)


def test_a_view_that_is_updated_in_place_is_not_copied(backend, monkeypatch):
    a = backend.put(A)
    monkeypatch.setattr(torch.Tensor, "clone", None)
    a.T[1:, :2] -= backend.put(B.T[1:, :2])
    a *= a
    assert_close(backend.get(a)[:2, 1:], (A - B)[:2, 1:] ** 2)


PARTS = [0, np.int64(-1), slice(1, None), None, ..., [0, 2], (1, -3), [[0], [1]], [3], [-5], True]


@given(st.lists(st.sampled_from([*PARTS, [True, False, True]]), max_size=4).map(tuple))
@example((0, slice(None), [0, 1]))
@example((slice(None), [0, 1], ..., 0))
@example((..., []))
def test_an_index_reads_and_writes_numpys_entries_or_is_refused_as_by_numpy(index):
    assume(sum(part is ... for part in index) < 2)
    cpu, cube = TorchBackend("cpu"), np.arange(60.0).reshape(3, 4, 5)
    a = cpu.put(cube)
    try:
        expected = cube[index]
    except IndexError:
        with pytest.raises(IndexError):
            a[index]
        return
    assert_same(cpu, a[index], expected)
    a[index] = cube[index] = np.array(-expected)
    assert_same(cpu, a, cube)


@pytest.mark.parametrize("index", [[3], (..., [0, -5]), (None, A[:, 0] > 0, np.array([4]))])
def test_an_index_out_of_range_is_refused_before_it_reaches_the_device(index):
    a = TorchBackend("meta").put(A)  # which checks no bounds of its own
    for each in (A.copy(), a):
        with pytest.raises(IndexError, match="out of bounds for axis"):
            each[index]
        with pytest.raises(IndexError, match="out of bounds for axis"):
            each[index] = 0


def test_a_negative_step_is_refused_with_what_to_write_instead(backend):
    with pytest.raises(TypeError, match=r"negative step.*List the positions"):
        backend.put(A)[..., ::-1]


CORNERS = {
    "clip without limits": lambda a: np.clip(a, None, None),
    "sign of NaN": lambda a: np.isnan(np.sign(np.where(a > 0.5, np.nan, a))),
    "heaviside of NaN": lambda a: np.isnan(np.heaviside(np.where(a > 0.5, np.nan, a), 1)),
    "sum over no axis": lambda a: a.sum(axis=()),
    "abs of a mask": lambda a: abs(a > 0.5),
    "max of a mask": lambda a: (a > 0.5).max(0),
    "matmul of masks": lambda a: (a > 0.3) @ (B[0] > 0.3),
    "dot of masks": lambda a: np.dot(a > 0.3, B[0] > 0.3),
    "stack of masks": lambda a: np.stack([a > 0.5, B > 0.5]),
}


@pytest.mark.parametrize("name", CORNERS)
def test_numpys_meaning_holds_where_pytorchs_differs(backend, name):
    assert_same(backend, CORNERS[name](backend.put(A)), CORNERS[name](A))


def test_a_remembered_vector_follows_its_contents(backend):
    a, scales = backend.put(A), np.ones(4)
    assert_same(backend, a * scales, A)
    scales[0] = 2
    assert_same(backend, a * scales, A * scales)


def test_what_would_leave_the_device_is_refused(backend):
    a = backend.put(A)
    with pytest.raises(TypeError, match="stay on the GPU"):
        np.asarray(a)
    with pytest.raises(TypeError, match="stay on the GPU"):
        A.copy()[...] = a
    for name, job in [("j0", special.j0), ("sort", np.sort), ("add.reduce", np.add.reduce)]:
        with pytest.raises(TypeError, match=f"{name} is not available"):
            job(a)


@pytest.mark.parametrize(
    "statement",
    ["a.copy()", "a + B", "np.dot(a, B.T)", "a[[0]]", "a[...] = B", "a[1:] = a[:-1]", "cpu.get(a)"],
)
def test_running_out_of_gpu_memory_is_a_memory_error(statement, monkeypatch):
    def allocate(*args, **options):
        raise torch.OutOfMemoryError("Tried to allocate 2 GiB")

    cpu = TorchBackend("cpu")
    a = cpu.put(A)
    tensors._remembered.cache_clear()
    for method in ("to", "clone", "cpu"):
        monkeypatch.setattr(torch.Tensor, method, allocate)
    with pytest.raises(MemoryError, match=r"GPU has too little memory.*2 GiB"):
        exec(statement, {"np": np, "cpu": cpu, "a": a, "B": B})
