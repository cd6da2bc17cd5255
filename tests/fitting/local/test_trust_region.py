import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize

from gp.fitting.local.trust_region import bounded_step, predicted_reduction, secant_update

seeds, radii = st.integers(0, 10**6), st.floats(0.01, 3)
OPEN = np.full(4, np.inf)


def quadratic(seed, convex):
    rng = np.random.default_rng(seed)
    A = rng.standard_normal((4, 4))
    return rng.standard_normal(4), A @ A.T + 0.01 * np.eye(4) if convex else A + A.T


@given(seeds, radii, st.booleans())
def test_the_step_gains_as_much_as_any_within_the_radius(seed, radius, convex):
    g, B = quadratic(seed, convex)
    step = bounded_step(g, B, radius, -OPEN, OPEN)
    reference = optimize.minimize(
        lambda s: g @ s + s @ B @ s / 2,
        np.zeros(4),
        method="SLSQP",
        constraints={"type": "ineq", "fun": lambda s: 1 - s @ s / radius**2},
        tol=1e-10,
    )
    assert np.linalg.norm(step) <= 1.01 * radius
    assert predicted_reduction(g, B, step) >= -reference.fun * (1 - 1e-4)


@given(seeds)
def test_with_room_enough_it_is_newtons_step(seed):
    g, B = quadratic(seed, convex=True)
    assert_allclose(bounded_step(g, B, 1e6, -OPEN, OPEN), np.linalg.solve(B, -g), rtol=1e-5)


@given(seeds, radii, st.lists(st.sampled_from([0, 0.1, np.inf]), min_size=8, max_size=8))
def test_the_step_keeps_to_the_bounds_and_never_loses(seed, radius, room):
    g, B = quadratic(seed, convex=True)
    low, high = -np.array(room[:4]), np.array(room[4:])
    step = bounded_step(g, B, radius, low, high)
    assert ((low <= step) & (step <= high)).all()
    assert predicted_reduction(g, B, step) >= 0


@given(seeds)
def test_the_secant_update_is_symmetric_and_reproduces_the_change_in_gradient(seed):
    (step, known), (change, S) = quadratic(seed, True), quadratic(seed + 1, False)
    updated = secant_update(S, step, change, known)
    assert_allclose(updated, updated.T, rtol=1e-8)
    assert_allclose((known + updated) @ step, change, rtol=1e-6)
