"""Ctrl-C ends a long call. Nothing is timed: each call would run for far longer."""

import signal
import subprocess
import sys
from contextlib import contextmanager

import manymat
import numpy as np
import pytest
from manymat import blas, linalg, ops


@contextmanager
def alarm(handler):
    """Delivers a signal soon after the call in the block has started."""
    earlier = signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, 0.1)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, earlier)


def on_host(values):
    return manymat.asarray(values, device="host")


@pytest.mark.parametrize("shape", [(1, 3000, 3000), (4096, 32, 32)])
def test_the_host_stops_and_leaves_whole_matrices(shape):
    depth = 5000 if shape[0] == 1 else 1 << 15
    a, c = on_host(np.ones((shape[1], depth), "f")), on_host(np.zeros(shape, "f"))
    with alarm(signal.default_int_handler), pytest.raises(KeyboardInterrupt):
        blas.gemm(a, a.mT, c)
    found = c.numpy()
    is_finished = found[:, 0, 0] == depth
    assert not is_finished.all()
    assert (found[is_finished] == depth).all() and not found[~is_finished].any()
    assert linalg.det(on_host([[2.0]])) == 2


def test_attention_on_the_host_stops():
    """Without the interruption, this call would take minutes."""
    q = on_host(np.ones((1 << 16, 64), "f"))
    with alarm(signal.default_int_handler), pytest.raises(KeyboardInterrupt):
        ops.scaled_dot_product_attention(q, q, q)


def test_a_handler_that_does_not_raise_leaves_the_call_running():
    a, calls = on_host(np.ones((1024, 8192), "f")), []
    with alarm(lambda *_: calls.append(linalg.det(on_host([[2.0]])))):
        product = blas.gemm(a, a.mT)
        while not calls:
            signal.pause()
    assert (product == 8192).all() and calls == [2]


SESSION = """
import os, signal, sys, threading
import numpy as np
import manymat
from manymat import linalg

# A shell's background job inherits a SIGINT that is ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)
put = manymat.asarray if sys.argv[1] == "resident" else np.asarray
a = np.random.default_rng(0).standard_normal((3000, 3000), "f")
small = np.diag(np.float32([2, 1]))
assert np.asarray(linalg.eigvalsh(put(small))).tolist() == [1, 2]
threading.Timer(float(sys.argv[2]), os.kill, [os.getpid(), signal.SIGINT]).start()
try:
    while True:
        linalg.eigh(put(a))
except KeyboardInterrupt:
    print(np.asarray(linalg.eigvalsh(put(small))))
"""


@pytest.mark.parametrize(
    ("arrays", "delay"), [("numpy", 0.2), ("numpy", 3), ("resident", 1)]
)
def test_the_next_call_works_and_the_interpreter_exits(arrays, delay):
    command = [sys.executable, "-c", SESSION, arrays, str(delay)]
    run = subprocess.run(
        command, capture_output=True, text=True, timeout=60, check=False
    )
    # PoCL's compiler prints this if the signal arrives while it is running.
    errors = run.stderr.replace("1 error generated.\n", "")
    assert (run.returncode, run.stdout, errors) == (0, "[1. 2.]\n", "")
