"""Loops and mesh access in fused programs."""

import numpy as np
import pytest
from manymat import fused
from support import assert_close, random, well_conditioned, wide


@pytest.mark.parametrize("n", [3, 12])
def test_newtons_iteration_finds_the_polar_factor(n):
    @fused.Program
    def polar(a):
        return fused.fori_loop(0, 8, lambda _, x: (x + fused.inv(x).mT) / 2, a)

    a = well_conditioned(7, n, n)
    u, _, vh = np.linalg.svd(wide(a))
    assert_close(polar(a), u @ vh, "float32")


def test_loops_nest_and_carry_trees_that_swap_places():
    @fused.Program(signature="(n),()")
    def function(v, count):
        def outer(i, carry):
            a, b = fused.fori_loop(
                0, count, lambda _, ab: (ab[1], ab[0] + ab[1]), carry["pair"]
            )
            return {"pair": (b / 4, a / 4), "sum": carry["sum"] + v[i] * a}

        return fused.fori_loop(1, len(v), outer, {"pair": (v, v[::-1]), "sum": 0 * v})

    v, counts = random(3, 4, dtype="float64"), np.array([0.0, 1, 3])
    found = function(v, counts)
    for nth, (item, count) in enumerate(zip(v, counts, strict=True)):
        a, b, total = item, item[::-1], 0
        for i in range(1, 4):
            for _ in range(int(count)):
                a, b = b, a + b
            a, b, total = b / 4, a / 4, total + item[i] * a
        assert_close(found["sum"][nth], total)
        assert_close(found["pair"][0][nth], a)


@pytest.mark.parametrize("n", [2, 14])
@pytest.mark.parametrize("reverse", [False, True])
def test_a_scan_takes_sequences_of_any_length(n, reverse):
    @fused.Program(signature="(n,n),(t,n)")
    def recur(a, xs):
        def step(state, x):
            state = a @ state + x
            return state, (state, state.sum())

        return fused.scan(step, fused.zeros(len(a)), xs, reverse=reverse)

    a = random(3, n, n, dtype="float64") / n
    for steps in (1, 7, 300):
        xs = random(3, steps, n, dtype="float64")
        last, (states, sums) = recur(a, xs)
        state, wanted = np.zeros((3, n)), np.empty_like(xs)
        for t in range(steps)[:: -1 if reverse else 1]:
            state = wanted[:, t] = np.einsum("bij,bj->bi", a, state) + xs[:, t]
        assert_close(last, state)
        assert_close(states, wanted)
        assert_close(sums, wanted.sum(-1))


def test_a_sequence_is_computed_before_a_scan_and_reduced_after_it():
    @fused.Program(signature="(t,n)")
    def function(xs):
        _, sums = fused.scan(
            lambda total, x: (total + x, total + x), 0 * xs[0], xs * xs[-1]
        )
        return sums.sum(0), sums[-1], sums.max(), sums[::2] + 1

    xs = random(3, 500, 3, dtype="float64")
    sums = np.cumsum(xs * xs[:, -1:], 1)
    wanted = sums.sum(1), sums[:, -1], sums.max((1, 2)), sums[:, ::2] + 1
    for pair in zip(function(xs), wanted, strict=True):
        assert_close(*pair)


@pytest.mark.parametrize("n", [1, 200])
def test_each_item_leaves_a_while_loop_on_its_own(n):
    @fused.Program(signature="(n)")
    def halve(v):
        return fused.while_loop(
            lambda state: state[0].max() > 1,
            lambda state: (state[0] / 2, state[1] + 1),
            (v, 0),
            max_steps=10,
        )

    powers = np.arange(37) % 13
    v = (np.linspace(1, 0.5, n) * 2.0 ** powers[:, None]).astype("float32")
    (last, steps), info = halve.call_ex(v)
    np.testing.assert_array_equal(steps, np.minimum(powers, 10))
    np.testing.assert_array_equal(last, v / 2 ** steps[:, None])
    np.testing.assert_array_equal(info, np.where(powers > 10, -1, 0))
    with pytest.raises(np.linalg.LinAlgError, match="max_steps"):
        halve(v)


def test_a_failure_in_a_step_that_an_item_does_not_take_is_not_reported():
    @fused.Program(signature="(n,n)")
    def descend(a):
        def step(state):
            return state[0] - fused.eye(2), state[1] + fused.cholesky(state[0])[0, 0]

        return fused.while_loop(lambda state: state[0][0, 0] > 0, step, (a, 0))[1]

    a = np.float32([np.eye(2), 3 * np.eye(2), np.diag([2, 1])])
    found, info = descend.call_ex(a)
    np.testing.assert_array_equal(info, [0, 0, 2])
    assert_close(found, np.float32([1, 1 + 2**0.5 + 3**0.5, np.nan]))


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_gather_scatter_and_sums_over_the_batch(kind, dtype):
    @fused.Program(signature="(m,3),(k),(k,k)")
    def assemble(u, nodes, stiffness):
        local = stiffness @ u[nodes]
        return (
            fused.scatter_add(nodes, local),
            fused.batch_sum(local.sum(0)),
            u[nodes][:, 0],
        )

    mesh = np.random.default_rng(0).integers(0, 49, (300, 4))
    u, stiffness = random(50, 3, dtype=dtype), random(300, 4, 4, dtype=dtype)
    found = kind.call(assemble, u, fused.Indices(mesh, 50), stiffness)
    wanted = np.zeros_like(wide(u))
    np.add.at(wanted, mesh, wide(stiffness) @ u[mesh])
    assert_close(found[0], wanted, dtype)
    assert_close(found[1], wanted.sum(0), dtype)
    np.testing.assert_array_equal(found[2], u[mesh, 0])


def test_indices_are_checked_when_they_are_made():
    with pytest.raises(IndexError, match=r"has 5 at \(1, 0\), but `size` is 5"):
        fused.Indices([[0, 4], [5, 1]], 5)
    gather = fused.Program(lambda u, nodes: u[nodes], "(m),(k)")
    with pytest.raises(ValueError, match="5"):
        gather(random(4), fused.Indices([[0, 4]], 5))
