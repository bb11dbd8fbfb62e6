"""Compares `manymat.torch.linalg` with PyTorch's functions, under each of its transforms."""

from functools import partial

import manymat.torch as ours
import numpy as np
import pytest
import torch
from support import random
from torch import func
from torch.testing import assert_close

ARRAYS = ["torch", "torch-cuda"]
pytestmark = pytest.mark.filterwarnings(
    "ignore:.*torch.jit", "ignore:.*performance drop"
)


def definite(a):
    return a @ a.mH + torch.eye(a.shape[-2], device=a.device)


def eigh(linalg, a, **options):
    values, vectors = linalg.eigh(a + a.mH, **options)
    return values, vectors * values.exp()[..., None, :] @ vectors.mH


def eig(linalg, a):
    values, vectors = linalg.eig(a)
    scaled = vectors * values.exp()[..., None, :]
    return scaled @ vectors.mH, values.square().sum(-1)


def svd(linalg, a, **options):
    u, values, vh = linalg.svd(a, **options)
    order = values.shape[-1]
    return values, u[..., :order] @ vh[..., :order, :]


def qr(linalg, a):
    q, r = linalg.qr(a)
    signs = r.diagonal(0, -2, -1).sgn()
    return q * signs[..., None, :], r / signs[..., None]


def lu_solve(linalg, a, b, **options):
    return linalg.lu_solve(*linalg.lu_factor(a), b, **options)


SQUARE, TALL, WIDE = (2, 3, 3), (2, 4, 3), (2, 2, 4)
# Each function takes the module to use. No result depends on the signs or phases of vectors.
CASES = {
    "cholesky": (lambda m, a: m.cholesky(definite(a)), SQUARE),
    "cholesky upper": (lambda m, a: m.cholesky_ex(definite(a), upper=True).L, SQUARE),
    "inv": (lambda m, a: m.inv(a), SQUARE),
    "solve": (lambda m, a, b: m.solve(a, b), (2, 1, 3, 3), (2, 3, 2)),
    "solve shared": (lambda m, a, b: m.solve(a, b), (3, 3), (2, 3, 1)),
    "solve vectors": (lambda m, a, b: m.solve_ex(a, b).result, SQUARE, (2, 3)),
    "solve right": (lambda m, a, b: m.solve(a, b, left=False), SQUARE, (2, 1, 3)),
    "triangular": (
        lambda m, a, b: m.solve_triangular(a, b, upper=True),
        SQUARE,
        (3, 2),
    ),
    "det": (lambda m, a: m.det(a), (2, 4, 4)),
    "slogdet": (lambda m, a: tuple(m.slogdet(a)), SQUARE),
    "lu tall": (lambda m, a: m.lu(a)[1:], TALL),
    "lu wide": (lambda m, a: m.lu_factor(a).LU, WIDE),
    "lu_solve": (lu_solve, SQUARE, (2, 3, 2)),
    "lu_solve adjoint": (partial(lu_solve, adjoint=True), SQUARE, (3, 2)),
    "qr tall": (qr, TALL),
    "qr wide": (qr, WIDE),
    "eigh": (eigh, SQUARE),
    "eigh upper": (partial(eigh, UPLO="U"), SQUARE),
    "eigvalsh": (lambda m, a: m.eigvalsh(a + a.mH), SQUARE),
    "eig": (eig, SQUARE),
    "eigvals": (lambda m, a: m.eigvals(a).exp().sum(-1), SQUARE),
    "svd": (svd, SQUARE),
    "svd tall": (partial(svd, full_matrices=False), TALL),
    "svd wide": (svd, WIDE),
    "svdvals": (lambda m, a: m.svdvals(a), WIDE),
    "pinv": (lambda m, a: m.pinv(a), TALL),
    "pinv atol": (lambda m, a: m.pinv(a, atol=1e-9), WIDE),
    "lstsq": (lambda m, a, b: m.lstsq(a, b).solution, TALL, (2, 4, 2)),
    "cond": (lambda m, a: (m.cond(a), m.cond(a, -2)), SQUARE),
    "matrix_power": (lambda m, a: m.matrix_power(a, -2), SQUARE),
    "matrix_exp": (lambda m, a: m.matrix_exp(a), SQUARE),
    "matmul": (lambda m, a, b: m.matmul(a, b), (2, 1, 3, 4), (2, 4, 2)),
    "matmul shared": (lambda m, a, b: m.matmul(a, b), (3, 4), (2, 4, 2)),
    "matmul vector": (lambda m, a, b: m.matmul(a, b), WIDE, (4,)),
}
each_case = pytest.mark.parametrize("case", CASES)
each_type = pytest.mark.parametrize("dtype", ["float64", "complex128"])


def inputs_of(kind, case, dtype):
    return [kind.put(random(*shape, dtype=dtype)) for shape in CASES[case][1:]]


def loss_of(function):
    def loss(*inputs):
        results = function(*inputs)
        results = results if isinstance(results, tuple) else (results,)
        return sum((it + 1 + 0.5j).abs().sum() for it in results)

    return loss


def with_gradients(function):
    def call(*inputs):
        leaves = [it.clone().requires_grad_() for it in inputs]
        loss = loss_of(function)(*leaves)
        return function(*inputs), loss, torch.autograd.grad(loss, leaves)

    return call


@each_case
@each_type
def test_results_and_gradients(kind, case, dtype):
    inputs = inputs_of(kind, case, dtype)
    functions = (partial(CASES[case][0], it) for it in (ours.linalg, torch.linalg))
    assert_close(*(with_gradients(it)(*inputs) for it in functions))


@each_case
@each_type
def test_forward_mode_and_second_derivatives(kind, case, dtype):
    """The reference is finite differences."""
    inputs = [it.requires_grad_() for it in inputs_of(kind, case, dtype)]
    function, fast = partial(CASES[case][0], ours.linalg), {"fast_mode": True}
    assert torch.autograd.gradcheck(function, inputs, check_forward_ad=True, **fast)
    assert torch.autograd.gradgradcheck(
        function, inputs, check_fwd_over_rev=True, **fast
    )


@each_case
def test_vmap_of_the_gradient(kind, case):
    """Only the last input is mapped, along an axis that is not its first."""
    *others, last = inputs_of(kind, case, "float64")
    axes, numbers = (*[None] * len(others), 1), tuple(range(len(others) + 1))

    def own(*inputs):
        return func.grad(loss_of(partial(CASES[case][0], ours.linalg)), numbers)(
            *inputs
        )

    stack = torch.stack([last, last.flip(-1)], 1)
    theirs = with_gradients(partial(CASES[case][0], torch.linalg))
    wanted = zip(*(theirs(*others, it)[2] for it in stack.unbind(1)), strict=True)
    assert_close(func.vmap(own, axes)(*others, stack), tuple(map(torch.stack, wanted)))


@pytest.mark.parametrize("outer", [func.jacfwd, func.jacrev])
@pytest.mark.parametrize("inner", [func.jacfwd, func.jacrev])
@pytest.mark.parametrize("case", ["cholesky", "eigh", "matmul shared"])
def test_hessians(kind, outer, inner, case):
    inputs = inputs_of(kind, case, "float64")
    own, theirs = (
        loss_of(partial(CASES[case][0], it)) for it in (ours.linalg, torch.linalg)
    )
    assert_close(outer(inner(own))(*inputs), func.jacrev(func.grad(theirs))(*inputs))


def test_vmap_makes_one_call(kind):
    a = kind.put(random(5, 2, 3, 3))
    graph = torch.fx.experimental.proxy_tensor.make_fx(func.vmap(ours.linalg.inv))(
        a
    ).graph
    assert str(graph).count("manymat.apply") == 1


def everything(linalg, a, b):
    factor, info = linalg.cholesky_ex(definite(a))
    x = linalg.solve(factor, b) + linalg.slogdet(a).logabsdet[..., None, None]
    return *eigh(linalg, a), *svd(linalg, x), *qr(linalg, a), info + 1.0


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_one_graph_for_any_batch(kind, backend):
    torch.compiler.reset()
    own = partial(everything, ours.linalg)
    compiled = torch.compile(own, fullgraph=True, backend=backend)
    for count in (5, 7) if backend == "aot_eager" else (5,):
        inputs = [kind.put(random(count, 3, n, dtype="float64")) for n in (3, 2)]
        wanted = with_gradients(partial(everything, torch.linalg))(*inputs)
        assert_close(with_gradients(compiled)(*inputs), wanted)


def test_an_exported_program_can_be_saved(kind, tmp_path):
    class Module(torch.nn.Module):
        def forward(self, a, b):
            return everything(ours.linalg, a, b)

    small, large = (
        [kind.put(random(k, 3, n, dtype="float64")) for n in (3, 2)] for k in (4, 6)
    )
    batch = {0: torch.export.Dim("batch")}
    exported = torch.export.export(
        Module(), tuple(small), dynamic_shapes=(batch, batch)
    )
    torch.export.save(exported, tmp_path / "module.pt2")
    loaded = torch.export.load(tmp_path / "module.pt2").module()
    wanted = with_gradients(partial(everything, torch.linalg))(*large)
    assert_close(with_gradients(loaded)(*large), wanted)


def test_autocast(kind):
    a = kind.put(random(2, 3, 3)).requires_grad_()
    with torch.autocast(a.device.type, torch.bfloat16):
        product = ours.bmm(a, a.mT)
        factor = ours.linalg.cholesky(product + 1 * torch.eye(3).to(product))
    assert (product.dtype, factor.dtype) == (torch.bfloat16, torch.float32)
    found, wanted = (
        torch.autograd.grad(it.sum(), a)
        for it in (factor, torch.linalg.cholesky(definite(a)))
    )
    assert_close(found, wanted, atol=0.05, rtol=0.05)


def test_failures_are_pytorchs(kind):
    a = kind.put(random(3, 2, 2))
    a[1] = 0
    for function in ours.linalg.inv, ours.linalg.lu_factor, func.vmap(ours.linalg.inv):
        for given in a, a.clone().requires_grad_():
            with pytest.raises(torch.linalg.LinAlgError, match="matrix 1 is singular"):
                function(given)
    assert ours.linalg.inv_ex(a).info.tolist() == [0, 1, 0]
    with pytest.raises(torch.linalg.LinAlgError):
        ours.linalg.inv_ex(a, check_errors=True)


def test_the_gradient_has_the_signs_of_the_results(kind):
    """Each loss changes with the signs of the columns, which the backward pass must not choose anew."""
    a, weights = (kind.put(random(64, 5, 5, dtype="float64")) for _ in range(2))
    for own, theirs in [
        (ours.linalg.eigh, torch.linalg.eigh),
        (lambda a: ours.linalg.svd(a)[::-2], lambda a: torch.linalg.svd(a)[::-2]),
        (
            lambda a: [0, ours.linalg.qr(a, "r").R.mT],
            lambda a: [0, torch.linalg.qr(a).R.mT],
        ),
    ]:
        found, wanted = own(a.requires_grad_())[1], theirs(a)[1]
        signs = (found * wanted).sum(-2, keepdim=True).sign().detach()
        assert_close(
            *(torch.autograd.grad(it, a, weights) for it in (found, wanted * signs))
        )


def test_complete_bases(kind):
    a = kind.put(random(2, 5, 2, dtype="complex128")).requires_grad_()
    q, r = ours.linalg.qr(a, "complete")
    assert_close(q @ r, a)
    for basis in q, ours.linalg.svd(a).U, ours.linalg.svd(a.mT).Vh:
        assert_close(basis @ basis.mH, torch.eye(5).to(a).expand(2, 5, 5))
    with pytest.raises(NotImplementedError, match="no derivative"):
        q.abs().sum().backward()


def test_out(kind):
    a = kind.put(random(2, 3, 3))
    out = a.new_empty(0), a.new_empty(2)
    assert ours.linalg.slogdet(a, out=out).sign is out[0]
    assert_close(out, tuple(torch.linalg.slogdet(a)))
    with pytest.raises(RuntimeError, match="no gradient"):
        ours.linalg.det(a.requires_grad_(), out=out[0])


def hermitian(a):
    return a.tril(-1) + a.tril(-1).mH + a.diagonal(0, -2, -1).real.diag_embed()


STRUCTURED = [
    (partial(ours.symm, uplo="upper"), lambda a, b: (a.triu() + a.triu(1).mT) @ b),
    (partial(ours.hemm, side="right", alpha=2j), lambda a, b: 2j * b @ hermitian(a)),
    (lambda a, b: ours.syrk(a + b), lambda a, b: ((a + b) @ (a + b).mT).tril()),
    (
        lambda a, b: ours.herk(a + b, uplo="upper"),
        lambda a, b: ((a + b) @ (a + b).mH).triu(),
    ),
    (ours.syr2k, lambda a, b: (a @ b.mT + b @ a.mT).tril()),
    (
        partial(ours.her2k, alpha=1j),
        lambda a, b: (1j * a @ b.mH - 1j * b @ a.mH).tril(),
    ),
    (partial(ours.trmm, unit_diag=True), lambda a, b: a.tril(-1) @ b + b),
    (partial(ours.trsm, side="right"), lambda a, b: b @ a.tril().inverse()),
    (ours.cholesky_solve, lambda a, b: (b.tril() @ b.tril().mH).inverse() @ a),
    (
        partial(ours.cholesky_solve, upper=True),
        lambda a, b: (b.triu().mH @ b.triu()).inverse() @ a,
    ),
]


@pytest.mark.parametrize(("own", "theirs"), STRUCTURED)
def test_structured_routines(kind, own, theirs):
    inputs = [kind.put(random(*it, dtype="complex128")) for it in (SQUARE, (3, 3))]
    assert_close(with_gradients(own)(*inputs), with_gradients(theirs)(*inputs))


@pytest.mark.parametrize("name", ["eigh", "svd"])
def test_close_and_repeated_values(kind, name):
    """PyTorch finishes the function, so moving the values apart would give a wrong number."""

    def gradient(a):
        w, v = ours.linalg.eigh(a) if name == "eigh" else ours.linalg.svd(a)[1::-1]
        return torch.autograd.grad((v * w.square() @ v.mT)[0, 1], a)[0][0, 1]

    close, equal = (
        kind.put(np.diag([1, 1 + it, 3])).requires_grad_() for it in (2.0**-40, 0.0)
    )
    assert gradient(close).item() == pytest.approx(1, rel=1e-3)
    assert gradient(equal).isnan()


def test_layouts_residuals_and_out_under_autocast(kind):
    a, b = (kind.put(random(*it)) for it in (TALL, (2, 4, 3)))
    assert ours.linalg.solve(a.mT @ a, b, left=False).is_contiguous()
    residuals = func.vmap(
        lambda a, b: ours.linalg.lstsq(a, b, driver="gelsd").residuals
    )
    assert_close(residuals(a, b), torch.linalg.lstsq(a, b, driver="gels").residuals)
    with torch.autocast(a.device.type, torch.bfloat16):
        found = ours.bmm(a, b.mT, out=a.new_empty(0))
    assert_close(found, a @ b.mT)


@pytest.mark.parametrize("is_recorded", [False, True])
def test_a_shape_that_does_not_fit_is_not_a_failed_matrix(kind, is_recorded):
    a = kind.put(random(*TALL)).requires_grad_(is_recorded)
    for function in ours.linalg.cholesky, ours.linalg.inv_ex, ours.linalg.det:
        with pytest.raises(ValueError, match=r"must be \(n, n\)"):
            function(a)


def test_functions_can_be_given_to_compile_directly(kind):
    """They also do not count against each other's limit on recompilation."""
    torch.compiler.reset()
    a = kind.put(random(2, 3, 3, dtype="float64")).requires_grad_()
    with torch._dynamo.config.patch(recompile_limit=1):
        for name in "inv", "det":
            own, peer = getattr(ours.linalg, name), getattr(torch.linalg, name)
            compiled = torch.compile(own, fullgraph=True, backend="aot_eager")
            assert_close(
                *(torch.autograd.grad(it(a).sum(), a) for it in (compiled, peer))
            )
