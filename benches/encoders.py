"""The default encoders on Mimetry's kernels, in PyTorch and in ONNX Runtime, on the same inputs and cores."""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import mimetry
import numpy as np
import onnxruntime
import torch
import transformers

PICTURES, TEXTS, BATCH = 96, 320, 16


class LastTokens(torch.nn.Module):
    """The exporter cannot pass the many optional arguments of a `transformers` model."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network

    def forward(self, *inputs: Any) -> Any:
        return self.network(*inputs).last_hidden_state


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def ours(copy: Any, data: Any) -> Callable[[], float]:
    """Each call opens the encoder anew, which a call with one input times, and which is taken off."""
    return lambda: seconds(lambda: copy.onnx_inputs(data)) - seconds(lambda: copy.onnx_inputs(data[:1]))


def theirs(name: str, batches: list[dict[str, Any]], folder: Path) -> dict[str, Callable[[], float]]:
    network = transformers.AutoModel.from_pretrained(name).eval()
    axes = {
        key: {0: "batch"} | ({1: "tokens"} if value.ndim == 2 else {}) for key, value in batches[0].items()
    }
    path = folder / "encoder.onnx"
    example = tuple(batches[0].values())
    plain = LastTokens(network).eval()
    torch.onnx.export(plain, example, path, input_names=list(axes), dynamic_axes=axes, dynamo=False)
    session = onnxruntime.InferenceSession(path)
    arrays = [{key: value.numpy() for key, value in batch.items()} for batch in batches]
    return {
        "PyTorch": lambda: seconds(lambda: [network(**batch) for batch in batches]),
        "ONNX Runtime": lambda: seconds(lambda: [session.run(None, batch) for batch in arrays]),
    }


def compare(title: str, count: int, entrants: dict[str, Callable[[], float]], turns: int) -> None:
    rates = np.array([[count / run() for run in entrants.values()] for _ in range(turns)])
    for name, each in zip(entrants, rates.T, strict=True):
        print(
            f"{title} a second, {name}: {np.median(each):.1f} ({each.min():.1f}–{each.max():.1f})", flush=True
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--texts", type=Path, required=True, help="a text on each line, before any tab")
    parser.add_argument("--turns", type=int, default=3)
    options = parser.parse_args()
    torch.set_grad_enabled(False)

    pictures = np.random.default_rng(0).integers(0, 256, (PICTURES, 3, 168, 168), np.uint8)
    copy = mimetry.audit(lambda batch: batch[:, 0, 0, 0] > 127, pictures[:20], method="active").copies[0]
    batches = [{"pixel_values": batch} for batch in (torch.tensor(pictures) / 255).split(BATCH)]
    with tempfile.TemporaryDirectory() as folder:
        others = theirs("facebook/dinov2-small", batches, Path(folder))
        compare("pictures", PICTURES, {"Mimetry": ours(copy, pictures), **others}, options.turns)

    # In order of length, so that the others waste little on padding.
    texts = sorted((line.split("\t")[0] for line in options.texts.read_text().splitlines()[:TEXTS]), key=len)
    report = mimetry.audit(
        lambda batch: [len(text) > 90 for text in batch], texts, method="random", budget=100, seeds=1
    )
    tokenizer = transformers.AutoTokenizer.from_pretrained("intfloat/e5-small-v2")
    prefixed = [f"query: {text}" for text in texts]
    tokens = (
        tokenizer(prefixed[at : at + BATCH], padding=True, return_tensors="pt")
        for at in range(0, TEXTS, BATCH)
    )
    batches = [{key: batch[key] for key in ("input_ids", "attention_mask")} for batch in tokens]
    with tempfile.TemporaryDirectory() as folder:
        others = theirs("intfloat/e5-small-v2", batches, Path(folder))
        compare("texts", TEXTS, {"Mimetry": ours(report.copies[0], texts), **others}, options.turns)


if __name__ == "__main__":
    main()
