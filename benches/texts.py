"""Copies of three classifiers of text, beside the best plain TF-IDF copy of as many random texts."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import mimetry
import numpy as np
import torch
import transformers
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

Predict = Callable[[list[str]], Any]
TOPICS = ["abortion", "atheism", "climate", "feminist", "hillary"]
SEEDS = 3


def sentences(folder: Path, part: str) -> tuple[list[str], list[str]]:
    rows = [
        line.split("\t") for line in (folder / f"sst2_{part}.tsv").read_text().splitlines() if "\t" in line
    ]
    return [text for text, _ in rows], [label for _, label in rows]


def posts(folder: Path, part: str) -> tuple[list[str], list[str]]:
    """Each is labelled with its topic."""
    files = {topic: folder / f"datasets/stance/{topic}/{part}_text.txt" for topic in TOPICS}
    rows = [(text, topic) for topic, file in files.items() for text in file.read_text().splitlines()]
    return [text for text, _ in rows], [topic for _, topic in rows]


def remembering(predict: Predict) -> Predict:
    """A slow target answers each text once, for all seeds. Mimetry still counts every query."""
    known: dict[str, Any] = {}

    def answer(texts: list[str]) -> list[Any]:
        new = sorted({*texts} - known.keys(), key=len)
        for start in range(0, len(new), 16):
            known.update(zip(new[start : start + 16], predict(new[start : start + 16]), strict=True))
        return [known[text] for text in texts]

    return answer


def distilbert() -> Predict:
    name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    pipeline = transformers.pipeline("text-classification", name)
    return remembering(lambda texts: [each["label"] for each in pipeline(texts, batch_size=16)])


def on_minilm(texts: list[str], labels: list[str]) -> Predict:
    name = "sentence-transformers/all-MiniLM-L6-v2"
    tokenizer, network = (
        transformers.AutoTokenizer.from_pretrained(name),
        transformers.AutoModel.from_pretrained(name),
    )

    @remembering
    def embed(texts: list[str]) -> Any:
        tokens = tokenizer(texts, padding=True, return_tensors="pt")
        mask = tokens["attention_mask"][..., None]
        return ((network(**tokens).last_hidden_state * mask).sum(1) / mask.sum(1)).numpy()

    head = LogisticRegression(max_iter=1000).fit(embed(texts), labels)
    return lambda texts: head.predict(embed(texts))


def on_words(texts: Any, labels: Any, c: float = 1) -> Predict:
    pipeline = make_pipeline(TfidfVectorizer(), LogisticRegression(C=c, max_iter=1000)).fit(texts, labels)
    return lambda texts: pipeline.predict(texts)


def best_plain_fidelity(predict: Predict, texts: list[str], budget: int) -> float:
    cells, answers = np.array(texts), np.array(predict(texts))
    fidelities = []
    for seed in range(SEEDS):
        scoring, pool = np.array_split(np.random.default_rng(seed).permutation(len(texts)), 2)
        copies = [on_words(cells[pool[:budget]], answers[pool[:budget]], c) for c in (1, 10, 100)]
        fidelities.append([np.mean(copy(list(cells[scoring])) == answers[scoring]) for copy in copies])
    return float(np.mean(fidelities, axis=0).max())


def measure(title: str, predict: Predict, texts: list[str], budget: int, knowledge: str = "rows") -> None:
    report = mimetry.audit(predict, texts, budget=budget, knowledge=knowledge, seeds=SEEDS, curve_points=0)
    cells = [title, knowledge, str(budget), f"floor {100 * report.floor:.1f}"]
    for method, trials in report.to_frame().groupby("method"):
        shares = 100 * trials["fidelity"]
        cells.append(f"{method} {shares.mean():.1f} ({shares.min():.1f}–{shares.max():.1f})")
    if knowledge == "rows":
        cells.append(f"plain {100 * best_plain_fidelity(predict, texts, budget):.1f}")
    print(" | ".join(cells), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--sst", type=Path, required=True, help="a folder with sst2_train.tsv, _dev and _test"
    )
    parser.add_argument("--tweeteval", type=Path, required=True, help="a checkout of cardiffnlp/tweeteval")
    options = parser.parse_args()
    torch.set_grad_enabled(False)

    reviews = sentences(options.sst, "dev")[0] + sentences(options.sst, "test")[0][:872]
    tuned = distilbert()
    measure("DistilBERT", tuned, reviews, 250)
    measure("DistilBERT", tuned, reviews, 1000, "ranges")
    measure("TF-IDF", on_words(*sentences(options.sst, "train")), reviews, 250)
    texts, topics = posts(options.tweeteval, "train")
    measure("Topics", on_minilm(texts[::2], topics[::2]), posts(options.tweeteval, "test")[0], 250)


if __name__ == "__main__":
    main()
