"""Calling fused programs: signatures, `out`, methods, pickling and messages."""

import pickle

import numpy as np
import pytest
from manymat import fused
from support import assert_close, random


@fused.Program(signature="(m,n),(n),()->(m)")
def scaled(a, x, scale=1):
    return scale * (a @ x)


class Model:
    def __init__(self, rate):
        self.rate = rate

    @fused.Program(signature="(n)")
    def decay(self, x):
        return self.rate * x


def test_the_axes_before_those_of_the_signature_broadcast(kind):
    a, x, scale = random(2, 1, 3, 4), random(5, 4), random(2, 5)
    wanted = np.einsum("imn,jn->ijm", a[:, 0], x)
    assert_close(kind.call(scaled, a, x), wanted)
    assert_close(kind.call(scaled, a, x, scale), wanted * scale[..., None])
    assert_close(kind.call(scaled, a[0, 0], x[0], 2), 2 * wanted[0, 0])


def test_results_go_to_out_and_state_is_updated_in_place():
    step = fused.Program(lambda x, v: (x + v, v - x[::-1]), "(n),(n)")
    x, v, out = random(9, 3), random(9, 3), np.zeros((9, 6), "float32")[:, ::2]
    wanted = x + v, v - x[:, ::-1]
    assert step(x, v, out=(x, out))[1] is out
    assert_close(x, wanted[0])
    assert_close(out, wanted[1])


def test_a_program_is_a_method_that_follows_its_object():
    x, model = random(4, 3), Model(2)
    assert_close(model.decay(x), 2 * x)
    model.rate = 3
    assert_close(model.decay(x), 3 * x)
    assert_close(pickle.loads(pickle.dumps(model.decay))(x), 3 * x)


def test_programs_are_pickled_called_from_programs_and_explained():
    a, x = random(3, 3), random(4, 3)
    assert pickle.loads(pickle.dumps(scaled)) is scaled
    assert_close(
        pickle.loads(pickle.dumps(fused.Program(fused.sin, "()")))(x), np.sin(x)
    )
    twice = fused.Program(lambda a, x: scaled(a, scaled(a, x)), "(n,n),(n)")
    assert_close(twice(a, x), x @ a.T @ a.T)
    assert "a program of" in twice.explain(a, x)


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda a, x: x[3], IndexError, "`index`"),
        (lambda a, x: a.reshape(4, 2), ValueError, "`shape`"),
        (lambda a, x: fused.einsum("ij,jk", a, x), ValueError, "`operands`"),
        (lambda a, x: fused.solve(a, x[:2]), ValueError, "`b`"),
        (lambda a, x: x.sum(1), ValueError, "axis"),
        (lambda a, x: x[x > 0], TypeError, "fused.where"),
        (lambda a, x: fused.fori_loop(0, 2, lambda i, c: a, x), ValueError, "`carry`"),
        (lambda a, x: fused.grad(lambda x: x)(x), ValueError, "`function`"),
    ],
)
def test_an_error_in_tracing_names_the_argument_and_the_line(function, error, message):
    line = function.__code__.co_firstlineno
    with pytest.raises(error, match=f"{message}.*, at .*test_fused_calls.py:{line}$"):
        fused.Program(function, "(n,n),(n)")(random(3, 3), random(3))


def test_options_keep_their_defaults_and_a_norm_does_not_overflow():
    found = fused.Program(fused.norm, "(n)")(np.float32([[3e30, 4e30], [3e-30, 4e-30]]))
    np.testing.assert_allclose(found, [5e30, 5e-30], rtol=1e-6)


def test_arguments_are_checked_against_the_signature():
    with pytest.raises(ValueError, match=r"`x` has items of shape \(3,\).* with n = 4"):
        scaled(random(3, 4), random(3))
    with pytest.raises(ValueError, match="`a`"):
        scaled(random(4), random(4))
    with pytest.raises(ValueError, match="`signature`"):
        fused.Program(fused.sin, "n")
