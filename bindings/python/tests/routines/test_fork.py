"""Child processes of `multiprocessing`. Each parent is a new interpreter."""

import os
import subprocess
import sys

import manymat
import pytest

PRELUDE = """
import multiprocessing, threading, warnings
import numpy as np
import manymat
from manymat import blas, linalg, ops

warnings.filterwarnings("ignore", ".*use of fork")
# This many matrices are split across the host's threads, and make the call long enough
# to be interruptible.
values = np.tile(2 * np.eye(2, dtype="f"), (1 << 19, 1, 1))

def work(a):
    assert (blas.gemm(a, a) == 2 * values).all()
    assert (abs(np.asarray(ops.softmax(a)).sum(-1) - 1) < 1e-6).all()
    return "worked"

def in_child(function):
    def report():
        try:
            print(function(), flush=True)
        except RuntimeError as error:
            print("spawn" if "spawn" in str(error) else error, flush=True)
        manymat.trim()

    child = multiprocessing.get_context("fork").Process(target=report, daemon=True)
    child.start()
    child.join(30)
    assert child.exitcode == 0, child.exitcode

def on_host():
    return work(manymat.asarray(values, device="host"))
"""


def run(script):
    command = [sys.executable, "-c", PRELUDE + script]
    # Khronos' loader cuts `OCL_ICD_FILENAMES` short in the process's own environment.
    done = subprocess.run(
        command, env=os.environ, capture_output=True, text=True, check=False
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


@pytest.fixture
def after_a_start():
    """What the default device does in the child of a process that has started it."""
    return "worked" if manymat.asarray([1]).device == "host" else "spawn"


def test_the_host_works_and_a_started_driver_names_spawn(after_a_start):
    script = """
a, on_the_host = manymat.asarray(values), manymat.asarray(values, device="host")
work(a), work(on_the_host)
in_child(lambda: work(values))
in_child(lambda: work(a))
in_child(lambda: work(on_the_host))
in_child(on_host)
print(work(a))
"""
    assert run(script) == [after_a_start] * 2 + ["worked"] * 3


def test_listing_the_devices_starts_the_drivers(after_a_start):
    script = "manymat.devices(); in_child(lambda: work(values)); in_child(on_host)"
    assert run(script) == [after_a_start, "worked"]


def test_a_back_end_that_was_not_asked_for_is_not_started():
    assert run("on_host(); in_child(lambda: work(values))") == ["worked"]


def test_a_fork_while_another_thread_is_calling():
    script = """
def calls():
    a = manymat.asarray(np.eye(2, dtype="D"), device="host")
    assert (blas.gemm(a, [[1, 0], [0, 1]], alpha=np.float32(2)) == values[0]).all()
    return "worked"

def in_a_thread():
    while not is_over:
        calls(), on_host(), manymat.trim()

is_over, thread = False, threading.Thread(target=in_a_thread)
thread.start()
try:
    for function in [calls, on_host] * 4:
        in_child(function)
finally:
    is_over = True
"""
    assert run(script) == ["worked"] * 8
