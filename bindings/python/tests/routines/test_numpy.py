"""Behaviour specific to NumPy arrays and to `manymat.Array`, and the choice of device."""

import os
import pickle
import subprocess
import sys
import threading
from collections import deque
from functools import partial
from operator import eq, ge, gt, le, lt, ne

import manymat
import numpy as np
import pytest
from manymat import blas, linalg
from support import adjoint, assert_close, positive_definite, random


def test_arrays_that_dlpack_cannot_describe():
    a = random(3, 2, 2, dtype="complex128")
    records = np.zeros(a.shape, [("tag", "u1"), ("value", a.dtype)])
    records["value"] = a
    unaligned = np.frombuffer(b"\0" + a.tobytes(), a.dtype, offset=1).reshape(a.shape)
    for given in a.astype(">c16"), records["value"], unaligned, a.tolist():
        assert_close(blas.gemm(given, a), a @ a)
    for given in a.real.astype(np.longlong), pickle.loads(pickle.dumps(a)):
        assert_close(blas.gemm(given, a), given @ a)
    c = np.frombuffer(bytearray(1 + a.nbytes), a.dtype, offset=1).reshape(a.shape)
    assert_close(blas.gemm(a, a, c), a @ a)
    with pytest.raises(TypeError, match="native order"):
        blas.gemm(a, a, a.astype(">c16"))


@pytest.mark.parametrize("values", [[["a"]], None, np.ones((2, 2), np.longdouble)])
def test_what_is_no_array_of_numbers(values):
    with pytest.raises(TypeError, match="takes no arrays of"):
        linalg.det(values)


def test_a_broadcast_view_is_read_and_not_written():
    a = np.broadcast_to(random(2, 2), (5, 2, 2))
    assert_close(blas.gemm(a, a), a @ a)
    with pytest.raises(ValueError, match="read-only"):
        blas.gemm(a, a, a)
    with pytest.raises(ValueError, match="overlap"):
        blas.gemm(
            a, a, np.lib.stride_tricks.as_strided(random(2, 2), a.shape, a.strides)
        )


def test_no_routine_writes_to_an_input(tmp_path):
    """The pages are mapped read-only, so a write would end the process."""
    values = positive_definite(37, 5, 5)
    np.save(tmp_path / "a.npy", values)
    a = np.load(tmp_path / "a.npy", mmap_mode="r")
    for name in "cholesky", "inv", "det", "eigvalsh":
        assert_close(getattr(linalg, name)(a), getattr(np.linalg, name)(values))
    identities = np.broadcast_to(np.eye(5, dtype="f"), a.shape)
    assert_close(linalg.solve(a, a), identities)
    assert_close(linalg.lstsq(a, a), identities)
    assert_close(np.matmul(*linalg.qr(a)), values)
    assert_close(linalg.svd(a).S, np.linalg.svd(values).S)
    assert_close(blas.trsm(a, a), np.linalg.solve(np.tril(values), values))


def test_qr_of_a_batch_that_the_host_divides_into_chunks():
    a = random((os.cpu_count() << 13) + 1001, 8, 8)
    q, r = linalg.qr(a)
    assert_close(q @ r, a)
    assert not np.tril(r, -1).any()


def test_a_resident_array_is_a_copy():
    values = np.eye(2)
    a = manymat.asarray(values)
    values[:] = 7
    a.numpy()[:] = 7
    np.testing.assert_array_equal(a, np.eye(2))


def test_a_result_too_large_for_memory():
    a = np.broadcast_to(np.float32(1), (2**28, 1, 1, 1))
    with pytest.raises(MemoryError):
        blas.gemm(a, a.reshape(-1, 1, 1))


def test_one_matrix_gives_scalars():
    assert type(linalg.det([[2, 0], [0, 3]])) is np.float64
    assert [*map(type, linalg.slogdet(np.eye(2, dtype="F")))] == [
        np.complex64,
        np.float32,
    ]


def test_a_resident_array():
    values = random(4, 2, 3, dtype="complex128")
    a = manymat.asarray(values)
    assert (a.shape, a.ndim, a.dtype, a.mT.shape) == ((4, 2, 3), 3, "D", (4, 3, 2))
    assert repr(a) == f"Array(shape=(4, 2, 3), dtype=complex128, device='{a.device}')"
    for ours, wanted in (a, values), (a.mH, adjoint(values)), (a.mH.mT, values.conj()):
        np.testing.assert_array_equal(ours.numpy(), wanted, strict=True)
    assert_close(blas.gemm(a.mH, a).numpy(), adjoint(values) @ values)
    with pytest.raises(ValueError, match="conjugate"):
        blas.gemm(a, a.mH, manymat.asarray(values[..., :2]).mH)
    with pytest.raises(ValueError, match="copy"):
        np.asarray(a, copy=False)


@pytest.mark.parametrize("shape", [(), (3,), (1, 1), (3, 1), (0, 3), (2, 0, 0)])
def test_a_resident_array_of_any_shape(shape):
    values = random(*shape)
    a = manymat.asarray(values)
    np.testing.assert_array_equal(a.numpy(), values, strict=True)
    if len(shape) >= 2:
        np.testing.assert_array_equal(a.mT.numpy(), values.mT, strict=True)


def test_the_types_of_resident_arrays():
    given = [([1], None), ([True], None), ([1], "float16"), (np.ones(1, ">f4"), None)]
    found = [manymat.asarray(*arguments).dtype.name for arguments in given]
    assert found == ["int64", "bool", "float16", "float32"]


@pytest.mark.parametrize("dtype", ["bool", *"bBhHiIqQ"])
def test_resident_integers_keep_their_type_and_value(dtype):
    limits = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    values = np.array([limits, [1, 0]], dtype)
    a = manymat.asarray(values)
    assert a.dtype == values.dtype
    np.testing.assert_array_equal(a.mT.numpy(), values.mT, strict=True)
    np.testing.assert_array_equal(blas.gemm(a, np.eye(2)), values.astype(float))
    with pytest.raises(TypeError, match="`c` holds integers"):
        blas.gemm(np.eye(2), np.eye(2), a)


def test_a_resident_array_compares_as_numpys_does():
    _, info = linalg.inv_ex(manymat.asarray([np.eye(2), np.zeros((2, 2))]))
    wanted = np.array([0, 1])
    for compare in eq, ne, lt, le, gt, ge:
        for other in 0, [1, 1], info:
            assert (compare(info, other) == compare(wanted, np.array(other))).all()
            assert (compare(other, info) == compare(np.array(other), wanted)).all()
    for matrix, fails in (np.eye(2), False), (np.zeros((2, 2)), True):
        _, one = linalg.inv_ex(manymat.asarray(matrix))
        assert (bool(one), bool(one == 0)) == (fails, not fails)
    with pytest.raises(ValueError, match="ambiguous"):
        bool(info)
    with pytest.raises(TypeError, match="unhashable"):
        hash(info)


class Quantity(np.ndarray):
    def __array_function__(self, *arguments):
        return NotImplemented


class Variable:
    def __array__(self, dtype=None, copy=None):
        return MASKED


MASKED = np.ma.array(np.eye(2), mask=[[0, 1], [0, 0]])


@pytest.mark.parametrize(
    "values",
    [
        MASKED,
        [MASKED],
        ([MASKED[0], [0, 1]],),
        deque([MASKED]),
        Variable(),
        np.eye(2).view(Quantity),
    ],
)
def test_masks_and_units_are_not_dropped(values):
    product = partial(blas.gemm, np.eye(2))
    for function in linalg.inv, manymat.asarray, product, partial(product, np.eye(2)):
        with pytest.raises(TypeError, match="would ignore"):
            function(values)


def test_a_masked_scalar_is_refused():
    with pytest.raises(TypeError, match="mask"):
        blas.gemm(np.eye(2), np.eye(2), alpha=np.ma.masked)


@pytest.mark.filterwarnings("ignore:the matrix subclass")
def test_subclasses_that_hold_only_their_elements_are_taken(tmp_path):
    values = random(2, 2)
    mapped = np.memmap(tmp_path / "c", values.dtype, "w+", shape=(2, 2))
    assert blas.gemm(np.matrix(values), list(values), mapped) is mapped
    assert_close(mapped, values @ values)


def test_trim_frees_what_is_kept_and_leaves_arrays():
    values = random(64, 8, 8)
    a = manymat.asarray(values)
    manymat.trim()
    blas.gemm(a, a)
    # The host device has no memory pool.
    assert manymat.trim() == (0 if a.device == "host" else values.nbytes)
    assert manymat.trim() == 0
    np.testing.assert_array_equal(a, values)


def test_devices_are_listed_and_chosen():
    devices = manymat.devices()
    best, host = devices[0], next(it for it in devices if it.kind != "gpu")
    assert (host.id, host.kind, host.memory, host.has_float64) == (
        "host",
        "cpu",
        None,
        True,
    )
    default = manymat.asarray([1]).device
    assert default.startswith(os.environ.get("MANYMAT_DEVICE", best.id).split(":")[0])
    a = manymat.asarray(np.eye(2), device="host")
    assert blas.gemm(a, np.eye(2)).device == "host"
    with pytest.raises(ValueError, match="does not name a device"):
        manymat.asarray([1], device="gpu")
    with pytest.raises(RuntimeError, match="no device matches"):
        manymat.asarray([1], device="cuda:99")


def test_importing_needs_no_device_and_no_framework():
    script = "import sys, manymat; print({'torch', 'jax', 'cupy'} & {*sys.modules}); "
    script += "manymat.linalg.det([[1]])"
    environment = {**os.environ, "MANYMAT_DEVICE": "nowhere"}
    command = [sys.executable, "-c", script]
    run = subprocess.run(command, env=environment, capture_output=True, check=False)
    assert run.stdout == b"set()\n"
    assert b"ValueError: `nowhere` does not name a device" in run.stderr


def test_other_threads_run_during_a_call():
    """With such a long switch interval, a thread gives up the GIL only by releasing it."""
    a = manymat.asarray(random(200, 16, 16), device="host")
    calls, most_calls, has_run = [], 10_000, threading.Event()

    def call_until_the_main_thread_has_run():
        while not has_run.is_set() and len(calls) < most_calls:
            calls.append(linalg.det(a))

    worker = threading.Thread(target=call_until_the_main_thread_has_run)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(100)
    try:
        worker.start()
        has_run.set()
        worker.join()
    finally:
        sys.setswitchinterval(interval)
    assert 0 < len(calls) < most_calls
