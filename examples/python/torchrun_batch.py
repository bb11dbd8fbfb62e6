"""Fits one covariance to data that is split over processes: torchrun --nproc-per-node 2 torchrun_batch.py

Every sample has its own measurement noise, and so its own matrix to factor. Each process
differentiates the likelihood of its samples, and the processes add up their gradients.
"""

import os
from typing import Any

import torch
import torch.distributed as dist
from manymat import fused

SAMPLES, STEPS = 20_000, 150


def negative_log_likelihood(root: Any, noise: Any, x: Any) -> Any:
    factor = fused.cholesky(root @ root.T + fused.diag(noise))
    whitened = fused.solve_triangular(factor, x)
    return (whitened @ whitened) / 2 + fused.log(fused.diagonal(factor)).sum()


def main() -> None:
    has_gpus = torch.cuda.device_count() >= int(os.environ["LOCAL_WORLD_SIZE"])
    torch.set_default_device(f"cuda:{os.environ['LOCAL_RANK']}" if has_gpus else "cpu")
    dist.init_process_group("nccl" if has_gpus else "gloo")
    torch.manual_seed(dist.get_rank())
    truth = torch.tensor([[1.0, 0, 0], [0.5, 1, 0], [-0.5, 0.25, 2]])
    noise = torch.rand(SAMPLES, 3)
    x = torch.randn(SAMPLES, 3) @ truth.T + noise.sqrt() * torch.randn(SAMPLES, 3)

    losses = fused.Program(negative_log_likelihood, "(n,n),(n),(n)->()")
    root = torch.eye(3, requires_grad=True)
    optimizer = torch.optim.Adam([root], lr=0.05)
    for _ in range(STEPS):
        optimizer.zero_grad()
        losses(root, noise, x).mean().backward()
        dist.all_reduce(root.grad)
        optimizer.step()

    error = (root @ root.T - truth @ truth.T).abs().max().item()
    if dist.get_rank() == 0:
        print(f"The largest error in the covariance is {error:.2f}.")
    dist.destroy_process_group()
    assert error < 0.2


if __name__ == "__main__":
    main()
