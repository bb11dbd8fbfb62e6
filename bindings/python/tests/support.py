"""Inputs for the tests, and the comparison of results."""

import numpy as np

FIELDS = ["float32", "float64", "complex64", "complex128"]
generator = np.random.default_rng()


def random(*shape, dtype="float32"):
    real, imaginary = generator.uniform(-1, 1, (2, *shape))
    is_complex = np.dtype(dtype).kind == "c"
    return np.array(real + 1j * imaginary if is_complex else real, dtype)


def adjoint(a):
    return a.mT.conj()


def wide(a):
    return a.astype(np.result_type(a, np.float64))


def well_conditioned(*shape, dtype="float32"):
    """Matrices with singular values from one to two, whose LU factorisation needs pivoting."""
    u, s, vh = np.linalg.svd(wide(random(*shape, dtype=dtype)), full_matrices=False)
    return (u * np.linspace(2, 1, s.shape[-1]) @ vh).astype(dtype)


def positive_definite(*shape, dtype="float32"):
    a = wide(well_conditioned(*shape, dtype=dtype))
    gram = a @ adjoint(a)
    return ((gram + adjoint(gram)) / 2).astype(dtype)


def triangle(n, uplo):
    lower = np.tri(n, dtype=bool)
    return lower if uplo == "lower" else lower.T


def assert_close(found, wanted, dtype=None):
    """Asserts equal shapes and types, and an error within 64 ε of the largest value (2 ε in f16)."""
    wanted = np.asarray(wanted)
    assert (found.shape, found.dtype) == (wanted.shape, np.dtype(dtype or wanted.dtype))
    bound = np.finfo(found.dtype).eps * (2 if found.dtype == np.float16 else 64)
    scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=1)
    np.testing.assert_allclose(found, wanted, rtol=0, atol=bound * scale)
