#!/usr/bin/env python3
"""Plants faults in each family of kernels, and fails unless the tests find each one.

A program holds the kernels' text, so a fault is a change to a copy of the program, and
needs no build. Each is given a part of what `.ci/run` checks, on the same device.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DEVICES = {
    "pocl": ["env", "MANYMAT_DEVICE=opencl:cpu"],
    "oclgrind": [".ci/oclgrind"],
    "simulator": [".ci/simulator", "90"],
}


@dataclass
class Fault:
    """`wrong` in the place of `right`. `test` is `check`'s options, or tests' names."""

    file: str
    right: str
    wrong: str
    device: str
    test: str

    def __str__(self) -> str:
        return f"{self.file}: {' '.join(self.right.split())}"

    def texts(self) -> tuple[bytes, bytes]:
        """The file without and with it, which have one length."""
        text = (ROOT / "kernels" / self.file).read_text()
        if text.count(self.right) != 1 or len(self.wrong) > len(self.right):
            sys.exit(f"this fault no longer fits: {self}")
        wrong = self.wrong.ljust(len(self.right))
        return text.encode(), text.replace(self.right, wrong).encode()


def barrier(file: str, context: str, device: str, test: str) -> Fault:
    """Drops the barrier in `context`."""
    wrong = context.replace("group_barrier()", "").replace("team_barrier()", "")
    return Fault(file, context, wrong, device, test)


def edge(file: str, context: str, device: str, test: str) -> Fault:
    """Moves the bound in `context` out by one."""
    wrong = context.replace(" < ", " <=").replace(" >= ", " > ")
    return Fault(file, context, wrong, device, test)


def conjugate(file: str, call: str, device: str, test: str) -> Fault:
    """Drops the conjugation with which `call` starts."""
    return Fault(file, call, call[call.index("(") :], device, test)


# fmt: off
FAULTS = [
    conjugate("blas/factor.h", "conjugate_if(factor->conjugate, value)", "pocl", "--routine gemm --path generic"),
    conjugate("blas/item_product.h", "lanes_conjugate_if(factor->conjugate, stored)", "pocl", "--path item"),
    edge("blas/item.cl", "item >= job.count", "pocl", "--path item --routine gemm,gemv"),
    barrier("blas/packed.cl", "cp_async_wait_all();\n        group_barrier();", "oclgrind", "--brief --path packed --routine gemm,gemv"),
    conjugate("blas/packed_product.h", "conjugate_if(job->mirror == HERMITIAN, opposite)", "pocl", "--path packed --routine her2k"),
    conjugate("blas/packed_product.h", "conjugate_if(rows->conjugate,", "pocl", "--path packed --routine gemm,hemm,herk"),
    Fault("blas/team_product.h", "p < end_depth", "p <=end_depth", "simulator", "--brief --path subgroup"),
    barrier("blas/tiled_product.h", "        }\n        group_barrier();", "oclgrind", "--brief --path register-tiled --routine gemm,symm"),
    conjugate("blas/tiled_product.h", "conjugate_if(job->mirror == HERMITIAN, opposite)", "pocl", "--routine her2k"),
    edge("blas/epilogue.h", "col < (extent)job->n", "pocl", "--routine gemm --path generic"),
    edge("blas/sum_slices.cl", "item < job.count", "oclgrind", "--brief --path split-k"),
    barrier("blas/tensor.cl", "is free.\n        group_barrier();", "simulator", "--path tensor --routine gemm"),
    conjugate("blas/tensor/terms.h", "conjugate_if(true, alpha)", "simulator", "--path tensor --routine her2k"),
    conjugate("blas/tensor/warp_mma.h", "conjugate_if(panel.conjugate,", "simulator", "--path tensor --routine herk,her2k"),
    conjugate("blas/reduce.cl", "conjugate_if(Y_CONJUGATE,", "pocl", "--routine dot,dot_over_batch"),
    conjugate("ops/map_numbers.h", "conjugate_if(integer_scalar(space, CONJUGATES) >> (n - INPUT) & 1,", "pocl", "--routine copy,axpby"),
    barrier("common/reduce.h", "= value;\n        group_barrier();", "oclgrind", "--brief --routine dot,norm,softmax"),
    barrier("lapack/memory/factor.h", "get(a, i, k)));\n    team_barrier();", "oclgrind", "--brief --routine potrf,posv"),
    conjugate("lapack/memory/columns.h", "conjugate(h.tau)", "pocl", "--routine geqrf --path generic"),
    conjugate("lapack/registers/factor.h", "conjugate(column[SLOT_OF_COL(j)])", "simulator", "--routine posv,potrf_into --path register-tiled"),
    barrier("lapack/registers/broadcast.h", "tile->at[r][c];\n    team_barrier()", "oclgrind", "--brief --routine posv,geqrf --path register-tiled"),
    barrier("lapack/out_of_place.h", "team_barrier()", "oclgrind", "--brief --routine potrf_into,getrf_into,geqrf_into,solve_into"),
    barrier("lapack/memory/spectrum.h", "ZERO);\n        team_barrier();", "oclgrind", "--brief --routine heev,gesvd"),
    Fault("lapack/triangular_inverse.cl", "TASK_IS_UNIT && i == j", "false", "pocl", "--routine trtri"),
    conjugate("lapack/memory/eigen.h", "conjugate(get(w, j, 0))", "pocl", "--routine heev --path generic"),
    barrier("lapack/band.cl", "in_global, in_local);\n    team_barrier();", "simulator", "--routine heev --path composed"),
    barrier("lapack/swap.cl", "ZERO;\n        }\n        team_barrier();", "simulator", "--routine getrf --path blocked"),
    conjugate("lapack/memory/svd.h", "conjugated(right_tau)", "pocl", "--routine gesvd --path generic"),
    barrier("lapack/wavefront.h", "cp_async_wait_all();\n            team_barrier();", "simulator", "--routine heev --path composed"),
    Fault("lapack/wavefront.h", "step <= last", "step < last", "simulator", "--routine heev,gesvd --path composed"),
    barrier("lapack/rotate.cl", "&sweep);\n        team_barrier();", "simulator", "--routine heev,gesvd --path composed"),
    conjugate("lapack/registers/condense.h", "conjugate(w_for_cols[j])", "simulator", "--routine heev,heev_values --path item,composed"),
    Fault("lapack/sweeps.cl", "info == 0 && is_row_major(m)", "false", "pocl", "--routine heev,gesvd --path composed"),
    edge("team/staged_batch.h", "item + later < batch.items", "simulator", "--brief --routine gesv,invert,geqrf"),
    edge("ops/row.h", "index < row.len ?", "pocl", "--routine softmax,layer_norm,reduce"),
    Fault("ops/softmax.cl", "score : -INF", "score : 0", "pocl", "--routine softmax"),
    edge("ops/transpose.cl", "y + line < len_of", "pocl", "--routine eltwise"),
    Fault("ops/scatter.cl", "max_key = len - 1", "max_key = len", "simulator", "--brief --routine scatter_add"),
    Fault("ops/scatter_serial.cl", "index - 1)", "-1)", "pocl", "--brief --routine scatter_add"),
    barrier("ops/scatter.cl", "window);\n        }\n        group_barrier();", "oclgrind", "--brief --routine scatter_add"),
    Fault("ops/pair_indices.cl", "other < source ?", "other > source ?", "pocl", "operators::scatter"),
    barrier("ops/radix_sort.cl", "return;\n    group_barrier();", "oclgrind", "--brief --routine scatter_add"),
    barrier("ops/vote.h", "(team));\n    group_barrier();", "oclgrind", "--brief --routine layer_norm"),
    Fault("ops/softmax.h", "tail < 0.5f", "tail < 0.0f", "pocl", "--brief --routine log_softmax"),
    edge("ops/rope.cl", "at >= (u64)len_of", "pocl", "operators::position"),
    edge("ops/sparse.h", "t) < token_count(", "pocl", "--routine sparse_matmul"),
    edge("ops/sparse_tensor.cl", "block < end_block;\n", "simulator", "--routine sparse_matmul --path tensor"),
    edge("ops/attention.h", "key < keys.end", "pocl", "--routine mha_dense --path packed"),
    barrier("ops/attention_tiled.cl", "cp_async_wait_all();\n        group_barrier();", "oclgrind", "--brief --routine mha_dense"),
    barrier("ops/attention_tiled_backward.cl", "cp_async_wait_all();\n        group_barrier();", "oclgrind", "--brief --routine mha_dense_backward"),
    edge("ops/attention_decode.cl", "first_row + r < sequence.rows", "pocl", "--routine mha_dense,transpose_mha --path decode"),
    edge("ops/attention_softmax.h", "HAS(LOG_SUM_EXP) && row < sequence.rows", "simulator", "--routine mha_dense --path tensor"),
    barrier("fused/steps.h", "general(y), epilogue);\n    team_barrier();", "oclgrind", "fused::random"),
    barrier("ragged/product.cl", "team_barrier()", "oclgrind", "ragged::products"),
    conjugate("ragged/solve.cl", "conjugated_if(ROUTINE >= TRSM && task.conjugate,", "pocl", "ragged::solvers"),
    conjugate("user/routines.h", "conjugate_if(is_hermitian, alpha)", "pocl", "group::routines"),
]
# fmt: on


def programs() -> dict[str, Path]:
    """The command and the tests, by name, as `scripts/test` builds them."""
    build = (
        "cargo test --locked --workspace --features manymat/ndarray --tests --no-run"
    )
    command = [*build.split(), "--message-format=json"]
    lines = subprocess.check_output(command, cwd=ROOT, text=True).splitlines()
    built = [it for it in map(json.loads, lines) if it.get("executable")]
    wanted = [it for it in built if it["target"]["kind"] != ["lib"]]
    return {it["target"]["name"]: Path(it["executable"]) for it in wanted}


def outcome(fault: Fault, built: dict[str, Path], planted: Path) -> str:
    is_check = fault.test.startswith("--")
    program = built["manymat" if is_check else "integration"].read_bytes()
    right, wrong = fault.texts()
    if right not in program:
        return "NOT PLANTED"
    planted.write_bytes(program.replace(right, wrong))
    planted.chmod(0o700)
    arguments = ["check"] * is_check + fault.test.split()
    command = [*DEVICES[fault.device], str(planted), *arguments]
    ran = subprocess.run(command, cwd=ROOT, capture_output=True, check=False)
    text = ran.stdout + ran.stderr
    if any(it in text for it in (b"did not compile", b"Compile {", b"has no case")):
        return "NOT RUN"
    return "found" if ran.returncode else "MISSED"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", help="only in these files of kernels/")
    parser.add_argument("--list", action="store_true", help="only see that each fits")
    options = parser.parse_args()
    faults = [it for it in FAULTS if not options.files or it.file in options.files]
    for fault in faults:
        fault.texts()
    if options.list:
        print(*faults, sep="\n")
        return
    os.environ.update(MANYMAT_CACHE_DIR="", MANYMAT_TUNING_DIR="")
    built, outcomes = programs(), []
    with tempfile.TemporaryDirectory() as folder:
        for fault in faults:
            outcomes.append(outcome(fault, built, Path(folder) / "planted"))
            print(f"{outcomes[-1]:8}{fault}", flush=True)
    sys.exit(0 if set(outcomes) == {"found"} else "not every fault was found")


if __name__ == "__main__":
    main()
