"""The host works in its arguments' own memory. These tests need MANYMAT_DEVICE=host."""

import os
import resource
import signal

import numpy as np
import pytest
from manymat import blas, linalg
from support import assert_close, positive_definite


def peak_kib():
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if "VmHWM" in line)


def reset_peak():
    with open("/proc/self/clear_refs", "w") as command:
        command.write("5")


@pytest.mark.parametrize("name", ["cholesky", "solve", "inv", "qr", "eigh", "svd"])
def test_a_solver_needs_little_memory_beyond_its_results(name):
    a = np.tile(positive_definite(4, 4, dtype="float64"), (1 << 19, 1, 1))
    arguments = [a[::-1].mT] * (2 if name == "solve" else 1)
    reset_peak()
    before = peak_kib()
    results = getattr(linalg, name)(*arguments)
    results = results if isinstance(results, tuple) else [results]
    extra = 1024 * (peak_kib() - before) - sum(result.nbytes for result in results)
    # A copy of `a` would take 64 MiB. Each thread may have a few for its temporaries.
    assert extra < (8 + 4 * os.cpu_count()) << 20
    assert all(result.flags.owndata for result in results)


def test_a_large_result_takes_no_more_page_faults_than_numpys():
    def faults_of(function):
        before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        function(a, a)
        return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before

    a = np.ones((1 << 17, 8, 8))
    blas.gemm(a, a)
    # Small pages cover up to 2 MiB at each end of a result, depending on its address.
    assert faults_of(blas.gemm) < faults_of(np.add) + 2048


def test_ctrl_c_leaves_each_matrix_of_c_finished_or_unchanged():
    depth = 1 << 15
    a, c = np.ones((32, depth), "f"), np.zeros((1 << 14, 32, 32), "f")
    earlier = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.1)
    with pytest.raises(KeyboardInterrupt):
        blas.gemm(a, a.mT, c)
    signal.signal(signal.SIGALRM, earlier)
    is_finished = c[:, 0, 0] == depth
    assert not is_finished.all()
    assert_close(c, np.broadcast_to(depth * is_finished[:, None, None], c.shape), "f")
