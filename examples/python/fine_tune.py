"""Fine-tunes SmolLM2 with manymat's operators, and checks that the loss follows PyTorch's.

It needs torch, huggingface_hub, safetensors and tokenizers>=1, and downloads 270 MB of weights
the first time. It runs on a GPU if there is one.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import manymat.torch
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn import functional

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
STEPS, LEARNING_RATE = 5, 1e-4
SENTENCES = [
    "A Householder reflector zeroes a column below its diagonal.",
    "A Givens rotation zeroes one element.",
    "Partial pivoting swaps the largest element of a column onto the diagonal before each step.",
]


def torch_linear(x: Tensor, weight: Tensor, activation: str | None = None) -> Tensor:
    y = functional.linear(x, weight)
    return functional.silu(y) if activation else y


def torch_rope(x: Tensor, _: str, theta: float, positions: Tensor) -> Tensor:
    first, second = x.chunk(2, -1)
    pairs = torch.arange(first.shape[-1], device=x.device)
    angles = positions[:, None] * theta ** (-pairs / len(pairs))
    cos, sin = angles.cos(), angles.sin()
    return torch.cat([first * cos - second * sin, second * cos + first * sin], -1)


def torch_attention(*qkv: Any, is_causal: bool, offsets: list[Tensor]) -> Tensor:
    """PyTorch takes the packed sentences one at a time."""
    parts = zip(*(it.split(offsets[0].diff().tolist(), -2) for it in qkv), strict=True)
    options: dict[str, Any] = {"is_causal": is_causal, "enable_gqa": True}
    return torch.cat(
        [functional.scaled_dot_product_attention(*it, **options) for it in parts], -2
    )


PYTORCH = SimpleNamespace(
    embedding=functional.embedding,
    rms_norm=functional.rms_norm,
    linear=torch_linear,
    rope=torch_rope,
    scaled_dot_product_attention=torch_attention,
    log_softmax=functional.log_softmax,
)


class Llama:
    """A decoder whose operators come from `ops`, on sentences that are packed end to end."""

    def __init__(self, ops: Any, device: str) -> None:
        self.ops = ops
        self.config = json.loads(
            Path(hf_hub_download(MODEL, "config.json")).read_text()
        )
        stored = load_file(hf_hub_download(MODEL, "model.safetensors"), device)
        self.weights = {
            name: it.float().requires_grad_() for name, it in stored.items()
        }

    def norm(self, x: Tensor, name: str) -> Any:
        weight = self.weights[f"{name}.weight"]
        return self.ops.rms_norm(x, weight.shape, weight, self.config["rms_norm_eps"])

    def linear(self, x: Tensor, name: str, activation: str | None = None) -> Any:
        return self.ops.linear(x, self.weights[f"{name}.weight"], activation=activation)

    def attend(self, x: Tensor, name: str, positions: Tensor, offsets: Tensor) -> Any:
        size = self.config["hidden_size"] // self.config["num_attention_heads"]
        q, k, v = (
            self.linear(x, f"{name}.{it}_proj").unflatten(1, (-1, size)).transpose(0, 1)
            for it in "qkv"
        )
        q, k = (
            self.ops.rope(it, "halves", self.config["rope_theta"], positions=positions)
            for it in (q, k)
        )
        heads = self.ops.scaled_dot_product_attention(
            q, k, v, is_causal=True, offsets=(offsets, offsets)
        )
        return self.linear(heads.transpose(0, 1).flatten(1), f"{name}.o_proj")

    def loss(self, sentences: list[Tensor]) -> Any:
        """The mean cross-entropy of each token after the first, given those before it."""
        tokens, targets = (
            torch.cat([it[:-1] for it in sentences]),
            torch.cat([it[1:] for it in sentences]),
        )
        positions = torch.cat([torch.arange(len(it) - 1) for it in sentences]).to(
            tokens
        )
        offsets = (
            torch.tensor([0, *(len(it) - 1 for it in sentences)]).cumsum(0).to(tokens)
        )
        x = self.ops.embedding(tokens, self.weights["model.embed_tokens.weight"])
        for index in range(self.config["num_hidden_layers"]):
            layer = f"model.layers.{index}"
            normed = self.norm(x, f"{layer}.input_layernorm")
            x = x + self.attend(normed, f"{layer}.self_attn", positions, offsets)
            normed = self.norm(x, f"{layer}.post_attention_layernorm")
            gate = self.linear(normed, f"{layer}.mlp.gate_proj", "silu")
            x = x + self.linear(
                gate * self.linear(normed, f"{layer}.mlp.up_proj"),
                f"{layer}.mlp.down_proj",
            )
        logits = self.linear(self.norm(x, "model.norm"), "model.embed_tokens")
        return functional.nll_loss(self.ops.log_softmax(logits, -1), targets)


def losses(model: Llama, sentences: list[Tensor]) -> Iterator[float]:
    optimizer = torch.optim.AdamW(model.weights.values(), LEARNING_RATE)
    for _ in range(STEPS):
        optimizer.zero_grad()
        loss = model.loss(sentences)
        loss.backward()
        optimizer.step()
        yield loss.item()


def main() -> None:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()
    sentences = [
        torch.tensor(tokenizer.encode(it).ids, device=device) for it in SENTENCES
    ]
    ours, theirs = (
        list(losses(Llama(ops, device), sentences)) for ops in (manymat.torch, PYTORCH)
    )
    for step, (own, expected) in enumerate(zip(ours, theirs, strict=True)):
        print(f"step {step}: the loss is {own:.5f}, and {expected:.5f} in PyTorch")
    torch.testing.assert_close(ours, theirs, rtol=1e-3, atol=1e-4)
    assert ours[-1] < ours[0] / 2


if __name__ == "__main__":
    main()
