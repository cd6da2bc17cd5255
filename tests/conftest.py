import pytest
from hypothesis import HealthCheck, settings

# The same examples on every run, and no time limits: a busy machine is not a failure.
settings.register_profile(
    "quick",
    max_examples=40,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
# For a wider search: pytest --hypothesis-profile=thorough
settings.register_profile(
    "thorough", settings.get_profile("quick"), max_examples=1000, derandomize=False
)
settings.load_profile("quick")


@pytest.fixture
def path(tmp_path):
    """Where to save a model."""
    return tmp_path / "model.npz"
