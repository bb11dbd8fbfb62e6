"""Products and the structured BLAS routines. See `manymat.blas` for their definitions."""

from torch import Tensor

from .._autodiff import products
from .._autodiff.products import Gemm, Structured
from .._autodiff.solvers import CholeskySolve
from .._types import Side, Uplo
from ._conventions import constant, for_product, for_solver, like_pytorch
from ._operator import TORCH


@like_pytorch()
def gemm(a: Tensor, b: Tensor, *, alpha: float = 1) -> Tensor:
    """Returns α·A·B. The inputs must have one type, and their batch axes broadcast."""
    return TORCH.apply(Gemm(constant(alpha)), *for_product(a, b))[0]


@like_pytorch()
def matmul(input: Tensor, other: Tensor) -> Tensor:
    """Like `torch.matmul`."""
    product: Tensor = products.matmul(TORCH, *for_product(input, other))
    return product


@like_pytorch()
def bmm(input: Tensor, mat2: Tensor) -> Tensor:
    """Like `torch.bmm`."""
    if input.dim() != 3 or mat2.dim() != 3 or input.shape[0] != mat2.shape[0]:
        shapes = f"{tuple(input.shape)} and {tuple(mat2.shape)}"
        raise ValueError(f"bmm takes two batches of one length, but got {shapes}")
    return TORCH.apply(Gemm(1.0), *for_product(input, mat2))[0]


@like_pytorch()
def cholesky_solve(input: Tensor, input2: Tensor, upper: bool = False) -> Tensor:
    """Like `torch.cholesky_solve`. The gradient of the factor is zero outside its triangle."""
    operation = CholeskySolve("upper" if upper else "lower")
    return TORCH.apply(operation, *for_solver(input2, input))[0]


def _structured(operation: Structured, alpha: complex, *inputs: Tensor) -> Tensor:
    convert = for_solver if operation.name == "trsm" else for_product
    (result,) = TORCH.apply(operation, *convert(*inputs))
    return result if not isinstance(alpha, Tensor) and alpha == 1 else result * alpha


@like_pytorch()
def symm(
    a: Tensor,
    b: Tensor,
    *,
    side: Side = "left",
    uplo: Uplo = "lower",
    alpha: complex = 1,
) -> Tensor:
    """Returns α·A·B or α·B·A for a symmetric A."""
    return _structured(Structured("symm", side, uplo), alpha, a, b)


@like_pytorch()
def hemm(
    a: Tensor,
    b: Tensor,
    *,
    side: Side = "left",
    uplo: Uplo = "lower",
    alpha: complex = 1,
) -> Tensor:
    """Returns α·A·B or α·B·A for a Hermitian A."""
    return _structured(Structured("hemm", side, uplo), alpha, a, b)


@like_pytorch()
def syrk(a: Tensor, *, uplo: Uplo = "lower", alpha: complex = 1) -> Tensor:
    """Returns one triangle of α·A·Aᵀ."""
    return _structured(Structured("syrk", uplo=uplo), alpha, a)


@like_pytorch()
def herk(a: Tensor, *, uplo: Uplo = "lower", alpha: float = 1) -> Tensor:
    """Returns one triangle of α·A·Aᴴ."""
    return _structured(Structured("herk", uplo=uplo), alpha, a)


@like_pytorch()
def syr2k(a: Tensor, b: Tensor, *, uplo: Uplo = "lower", alpha: complex = 1) -> Tensor:
    """Returns one triangle of α·A·Bᵀ + α·B·Aᵀ."""
    return _structured(Structured("syr2k", uplo=uplo), alpha, a, b)


@like_pytorch()
def her2k(a: Tensor, b: Tensor, *, uplo: Uplo = "lower", alpha: complex = 1) -> Tensor:
    """Returns one triangle of α·A·Bᴴ + ᾱ·B·Aᴴ."""
    is_one = not isinstance(alpha, Tensor) and alpha == 1
    return _structured(Structured("her2k", uplo=uplo), 1, a if is_one else a * alpha, b)


@like_pytorch()
def trmm(
    a: Tensor,
    b: Tensor,
    *,
    side: Side = "left",
    uplo: Uplo = "lower",
    unit_diag: bool = False,
    alpha: complex = 1,
) -> Tensor:
    """Returns α·A·B or α·B·A for a triangular A."""
    return _structured(Structured("trmm", side, uplo, unit_diag), alpha, a, b)


@like_pytorch()
def trsm(
    a: Tensor,
    b: Tensor,
    *,
    side: Side = "left",
    uplo: Uplo = "lower",
    unit_diag: bool = False,
    alpha: complex = 1,
) -> Tensor:
    """Returns α·A⁻¹·B or α·B·A⁻¹ for a triangular A."""
    return _structured(Structured("trsm", side, uplo, unit_diag), alpha, a, b)
