"""`manymat.Array` gives NumPy's results, and stays on its device."""

import operator
import pickle

import manymat
import numpy as np
import pytest
from manymat import Array, asarray, blas, linalg
from support import assert_close, random

INDICES = [
    np.s_[1],
    np.s_[-1, 2, 0],
    np.s_[::-1, None, 1:],
    np.s_[..., ::2],
    np.s_[:, 5:2],
    np.s_[1:, ::-2, 3],
]


def assert_same(found, wanted):
    assert isinstance(found, Array)
    np.testing.assert_array_equal(found.numpy(), np.asarray(wanted), strict=True)


def values_of(dtype):
    numbers = 9 * random(3, 4, 5, dtype="complex128")
    return (
        numbers.real > 0
        if dtype == "bool"
        else (numbers if "com" in dtype else numbers.real).astype(dtype)
    )


@pytest.mark.parametrize("dtype", ["float32", "complex128", "int64", "bool"])
def test_views_and_copies(dtype):
    values = values_of(dtype)
    array = asarray(values)
    for index in INDICES:
        assert_same(array[index], values[index])
        assert_same(array[index].reshape(-1, 1), values[index].reshape(-1, 1))
        assert_same(array[index].T.conj().copy(), values[index].T.conj().astype(dtype))
    assert_same(
        array.transpose(1, 0, 2)[1:].diagonal(1),
        values.transpose(1, 0, 2)[1:].diagonal(1),
    )
    assert [it.shape for it in array] == [(4, 5)] * 3


@pytest.mark.parametrize("dtype", ["float32", "complex64", "int32"])
def test_assignment(dtype):
    values = values_of(dtype)
    array = asarray(values)
    for each in array, values:
        each[1:, :, 0] = 7
        each[:, 1:] = each[:, :-1]
        each[0, 0, 0] = each[2, 3, 4]
        each[2] = np.arange(5)
    assert_same(array, values)


def test_routines_read_and_write_views():
    values = random(4, 5, 5)
    array = asarray(values)
    assert_close(
        linalg.det(array[1:, 1:, :0:-1]).numpy(), np.linalg.det(values[1:, 1:, :0:-1])
    )
    blas.gemm(array[0], array[1], array[3])
    values[3] = values[0] @ values[1]
    assert_close(array.numpy(), values)


def test_lists_of_indices():
    values = values_of("float32")
    array = asarray(values)
    assert_same(array[[2, -3]], values[[2, -3]])
    assert_same(array[1:, asarray([[0], [3]])], values[1:, [[0], [3]]])
    for index in [3], [-4], [0.5], np.s_[[0], [0]], array > 0, 3:
        with pytest.raises(IndexError):
            array[index]


@pytest.mark.parametrize("name", ["add", "sub", "mul", "truediv", "eq", "ne"])
@pytest.mark.parametrize("dtype", ["float32", "complex64", "int32"])
def test_arithmetic(name, dtype):
    function, values = getattr(operator, name), values_of(dtype)
    values[values == 0] = 2
    array, row = asarray(values), values[0, 0].astype(np.result_type(dtype, "float64"))
    for own, theirs in [(2, 2), (0.5, 0.5), (row, row), (array[1], values[1])]:
        pairs = [((array, own), (values, theirs)), ((own, array), (theirs, values))]
        for given, plain in pairs:
            found, wanted = function(*given).numpy(), function(*plain)
            np.testing.assert_allclose(found, wanted, rtol=1e-6, strict=True)


def test_other_operators():
    values, whole = values_of("float32"), values_of("int32")
    for function in [
        lambda x, n: (-x, abs(x), abs(n), -n, x**2, 2**x, x @ x.mT, x[0, 0] @ x.mT),
        lambda x, n: (
            (x < 0) & (n >= -2),
            (x <= 1) | ~(n > 3),
            (x > 0) ^ True,
            n < 2**40,
        ),
        lambda x, n: (
            x.sum(),
            x.max((0, 2)),
            n.min(1),
            n.sum(-1),
            (x > 0).sum(),
            (x * 1j).sum(0),
        ),
        lambda x, n: ((x > 8).any(0), (x > -8).all(), n.astype(bool), x.astype("int8")),
        lambda x, n: (
            (x + 2j).real,
            (x + 2j).imag,
            abs(x * 1j),
            x.astype("float16") * 2,
        ),
    ]:
        pairs = zip(
            function(asarray(values), asarray(whole)),
            function(values, whole),
            strict=True,
        )
        for found, wanted in pairs:
            np.testing.assert_allclose(
                found.numpy(), wanted, rtol=1e-5, atol=1e-4, strict=True
            )


def test_what_could_be_wrong_is_refused():
    with pytest.raises(TypeError, match="imaginary"):
        asarray([1j]).astype(float)
    with pytest.raises(TypeError, match="inexact"):
        asarray([2**60, 1]).sum()
    with pytest.raises(OverflowError):
        asarray([1], "uint8") + 300
    with pytest.raises(TypeError):
        np.negative([1.0], out=asarray([1.0]))
    with pytest.raises(ValueError, match="outside"):
        asarray([1.0])._view(0, [2], [1])


def test_numpy_downloads_what_it_is_given():
    info = asarray([0, 2**60, 0])
    assert np.max(info) == 2**60 and not np.all(info == 0) and (info == 0).any()
    assert (
        np.arange(3)[info == 0].tolist() == np.flatnonzero(info == 0).tolist() == [0, 2]
    )
    total = alias = np.ones(3, int)
    total += info
    assert total is alias and total.tolist() == [1, 2**60 + 1, 1]
    assert (float(info[1]), info.tolist()[1]) == (2.0**60, 2**60)


def test_pickling():
    values = values_of("complex64")
    array = asarray(values)
    copy = pickle.loads(pickle.dumps(array.mH))
    assert copy.device == array.device
    assert_same(copy, values.mT.conj())
    manymat.synchronize()


def test_integers_compare_exactly():
    large = asarray([2**53 + 1, 2**53 + 2])
    assert (large == 2**53 + 1).tolist() == [True, False]
    for mask in large < 2**70, large != 2**70, large >= -(2**70), ~(large == 2**63):
        assert mask.tolist() == [True, True]
    with pytest.raises(TypeError, match="uint64"):
        operator.eq(large, asarray([1], "uint64"))


def test_operators_in_place():
    array = asarray(np.zeros((2, 2), "float32"))
    row = array[0]
    row += np.ones(2)
    array[1] = np.full((1, 1, 2), -0.0)
    assert_same(array, np.float32([[1, 1], [0, 0]]))
    with pytest.raises(ValueError, match="shape"):
        row *= array
    whole = asarray([1, 2])
    with pytest.raises(TypeError, match="float64"):
        whole /= 2
    with pytest.raises(OverflowError):
        asarray([1], "int8")[:] = [300]


def test_signs_and_types_are_kept():
    assert (asarray([1.0]) / -0.0).tolist() == [-np.inf]
    assert (-asarray([complex(np.inf, 1)])).tolist() == [complex(-np.inf, -1)]
    assert_same(asarray([2, 2], "float16") * asarray([True, False]), np.float16([2, 0]))
    assert np.flip(asarray([1, 2])).base is not None and np.sum(a=asarray([1, 2])) == 3
    with pytest.raises(TypeError, match="int64"):
        asarray([1]) @ asarray([1])


def test_a_number_can_be_formatted():
    array = asarray([0.25, 1.0])
    assert f"{array.sum():.3f}" == "1.250"
    assert f"{array}" == str(array)
