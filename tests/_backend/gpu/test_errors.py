"""PyTorch's failures on a GPU, imitated in its own words, and the errors that a user gets."""

import pytest

import gp
from tests.support import assert_close, sine_model

torch = pytest.importorskip("torch", reason="needs PyTorch, which `make test-torch` installs")

from gp._backend.torch import cuda  # noqa: E402

ADVICE = "\nFor debugging consider passing CUDA_LAUNCH_BLOCKING=1"
CUBLAS = "CUDA error: CUBLAS_STATUS_{} when calling `cublasCreate(handle)`"
CUSOLVER = "cusolver error: CUSOLVER_STATUS_{}, when calling `cusolverDnCreate(handle)`"
STEPS = [(torch.Tensor, "__matmul__"), (torch.linalg, "cholesky_ex"), (torch, "zeros")]
STEPS += [(torch.linalg, "solve_triangular")]


def failing(error):
    def fail(*args, **options):
        raise error

    return fail


@pytest.fixture
def model(backend):
    model = sine_model()
    model.device = "cuda"
    return model


@pytest.fixture
def old_card(monkeypatch):
    answers = {
        "is_available": True,
        "current_device": 0,
        "get_device_name": "Tesla V100",
        "get_device_capability": (7, 0),
        "get_arch_list": ["sm_75", "sm_90"],
    }
    for name, answer in answers.items():
        monkeypatch.setattr(torch.cuda, name, lambda answer=answer: answer)
    cuda.cache_clear()


def test_a_card_that_pytorch_was_not_built_for_is_refused_at_once(old_card, monkeypatch):
    text = "CUDA error: no kernel image is available for execution on the device"
    monkeypatch.setattr(torch, "zeros", failing(torch.AcceleratorError(text + ADVICE)))
    message = r'Tesla V100: it is sm_70.*built for sm_75, sm_90.*device = "cpu"'
    with pytest.raises(RuntimeError, match=message):
        gp.GP(gp.RBFKernel(), device="cuda")
    model = sine_model()
    with pytest.raises(RuntimeError, match=message):
        model.device = "cuda"
    assert model.device == "cpu"


def test_a_card_too_full_to_start_on_is_a_memory_error(old_card, monkeypatch):
    error = torch.AcceleratorError("CUDA error: out of memory" + ADVICE)
    monkeypatch.setattr(torch, "zeros", failing(error))
    with pytest.raises(MemoryError, match=r"too little memory.*out of memory$"):
        gp.GP(gp.RBFKernel(), device="cuda")


@pytest.mark.parametrize("step", STEPS, ids=lambda step: step[1])
@pytest.mark.parametrize("library", [CUBLAS, CUSOLVER], ids=["cuBLAS", "cuSOLVER"])
def test_a_librarys_failed_allocation_is_a_memory_error_and_can_be_retried(
    model, monkeypatch, step, library
):
    with monkeypatch.context() as full:
        full.setattr(*step, failing(RuntimeError(library.format("ALLOC_FAILED"))))
        with pytest.raises(MemoryError, match=r"GPU has too little memory.*ALLOC_FAILED"):
            _ = model.dloglh_dtheta
    assert_close(model.dloglh_dtheta, sine_model().dloglh_dtheta, 1e-8)


@pytest.mark.parametrize("free, kind", [(2**20, MemoryError), (2**34, RuntimeError)])
@pytest.mark.parametrize(
    "text",
    [CUBLAS.format("NOT_INITIALIZED"), CUSOLVER.format("INTERNAL_ERROR")],
    ids=["cuBLAS", "cuSOLVER"],
)
def test_a_vague_failure_is_blamed_on_memory_only_if_the_card_is_full(
    model, monkeypatch, text, free, kind
):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda *_: (free, 2**36))
    monkeypatch.setattr(torch.linalg, "cholesky_ex", failing(RuntimeError(text)))
    with pytest.raises(kind, match="_STATUS_"):
        _ = model.log_lh


def test_any_other_failure_is_left_as_it_is(model, monkeypatch):
    error = torch.AcceleratorError("CUDA error: uncorrectable ECC error encountered")
    monkeypatch.setattr(torch.linalg, "cholesky_ex", failing(error))
    with pytest.raises(RuntimeError) as caught:
        _ = model.log_lh
    assert caught.value is error
