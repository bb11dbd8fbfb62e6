"""Runs the same models with Hugging Face transformers, in f32 on the CPU.

It writes the expected values for the Rust programs, or measures a time to compare with
theirs.
"""

import argparse
import json
import statistics
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers import AutoModel, AutoModelForCausalLM, AutoTokenizer

HERE = Path(__file__).parent
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
DECODER = "HuggingFaceTB/SmolLM2-135M-Instruct"
SENTENCES = (HERE / "sentences.txt").read_text(encoding="utf-8").splitlines()
# The first few sentences differ the most in length, so they test the padding while
# keeping the file small.
CHECKED_SENTENCES = SENTENCES[:8]
PROMPT = "The lighthouse keeper climbed the stairs one last time, and"
NEW_TOKENS = 32

Batch = Mapping[str, torch.Tensor]


def padded_batch(sentences: list[str]) -> Batch:
    tokenizer = AutoTokenizer.from_pretrained(ENCODER)
    return dict(
        tokenizer(sentences, padding=True, truncation=True, return_tensors="pt")
    )


def load_encoder() -> torch.nn.Module:
    encoder: torch.nn.Module = AutoModel.from_pretrained(
        ENCODER, dtype=torch.float32, add_pooling_layer=False
    )
    return encoder


def embed(encoder: torch.nn.Module, batch: Batch) -> torch.Tensor:
    states = encoder(**batch).last_hidden_state
    mask = batch["attention_mask"].unsqueeze(-1)
    return torch.nn.functional.normalize((states * mask).sum(1) / mask.sum(1))


def greedy_tokens() -> list[int]:
    # The type annotations of `generate` do not reflect its options.
    decoder: Any = AutoModelForCausalLM.from_pretrained(DECODER, dtype=torch.float32)
    prompt = AutoTokenizer.from_pretrained(DECODER)(PROMPT, return_tensors="pt")
    output = decoder.generate(
        **prompt,
        do_sample=False,
        max_new_tokens=NEW_TOKENS,
        output_logits=True,
        return_dict_in_generate=True,
    )
    tokens: list[int] = output.sequences[0, prompt["input_ids"].shape[1] :].tolist()
    best, second = torch.cat(output.logits).topk(2).values.unbind(-1)
    lead = (best - second).min().item()
    print(f"the chosen token leads by {lead:.4f} or more")
    # In a near tie, rounding alone could make a correct program choose the other token.
    if len(tokens) < NEW_TOKENS or lead < 1e-2:
        raise SystemExit("the text ends early or has a near tie: choose another prompt")
    return tokens


def write_expected(name: str, **fields: object) -> None:
    made_with = f"transformers {transformers.__version__}, torch {torch.__version__}"
    lines = (
        f'  "{key}": {json.dumps(value, ensure_ascii=False)}'
        for key, value in {"made_with": made_with, **fields}.items()
    )
    path = HERE / "expected" / name
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
    print(f"wrote {path}")


def make_expected() -> None:
    embeddings = embed(load_encoder(), padded_batch(CHECKED_SENTENCES)).tolist()
    rounded = [[round(value, 7) for value in row] for row in embeddings]
    write_expected(
        "embed.json", model=ENCODER, texts=CHECKED_SENTENCES, embeddings=rounded
    )
    write_expected(
        "generate.json", model=DECODER, prompt=PROMPT, tokens=greedy_tokens()
    )


def time_encoder(repeat: int) -> None:
    encoder, batch = load_encoder(), padded_batch(SENTENCES)

    def seconds() -> float:
        start = time.perf_counter()
        embed(encoder, batch)
        return time.perf_counter() - start

    seconds()  # The first pass starts the threads and touches the weights.
    median = statistics.median(seconds() for _ in range(repeat))
    texts, tokens = batch["input_ids"].shape
    print(
        f"device: CPU, PyTorch {torch.__version__} on {torch.get_num_threads()} threads"
    )
    print(f"batch: {texts} texts, padded to {tokens} tokens")
    print(f"warm pass: {median * 1e3:.2f}ms, the median of {repeat}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("expected", help="rewrite the files in expected/")
    timing = commands.add_parser(
        "time", help="time the batch that `embed --repeat N` times"
    )
    timing.add_argument(
        "--repeat", type=int, default=20, metavar="N", help="passes to time"
    )
    arguments = parser.parse_args()
    with torch.inference_mode():
        if arguments.command == "expected":
            make_expected()
        elif arguments.repeat < 1:
            parser.error("--repeat must be at least 1")
        else:
            time_encoder(arguments.repeat)


if __name__ == "__main__":
    main()
