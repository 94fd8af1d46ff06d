"""Copies of a public ResNet-50 that sorts photographs into six broad kinds."""

import argparse
import functools
from pathlib import Path
from typing import Any

import mimetry
import numpy as np
import torch
import transformers
from PIL import Image

MODEL = "microsoft/resnet-50"
SIDE = 224
# ImageNet's classes by number. Where two kinds overlap, the first counts.
KINDS = {
    "dog": [*range(151, 269)],
    "bird": [*range(7, 25), *range(80, 101), *range(127, 147)],
    "other mammal": [*range(101, 107), *range(269, 300), *range(330, 389)],
    "other animal": [*range(398)],
    "food or plant": [*range(924, 970), *range(984, 999)],
    "thing": [*range(1000)],
}


class Sorter:
    """It is slow, so it answers each picture once, for all seeds. Mimetry still counts every query."""

    def __init__(self) -> None:
        self.network = transformers.AutoModelForImageClassification.from_pretrained(MODEL).eval()
        self.mean = torch.tensor([0.485, 0.456, 0.406])[:, None, None]
        self.spread = torch.tensor([0.229, 0.224, 0.225])[:, None, None]
        self.kind = functools.cache(self.kind_of)

    def kind_of(self, picture: bytes) -> str:
        pixels = torch.tensor(np.frombuffer(picture, np.uint8)).reshape(1, 3, SIDE, SIDE) / 255
        number = int(self.network((pixels - self.mean) / self.spread).logits.argmax())
        return next(kind for kind, numbers in KINDS.items() if number in numbers)

    def __call__(self, pictures: Any) -> list[str]:
        return [self.kind(picture.tobytes()) for picture in pictures]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="EliSchwartz/imagenet-sample-images")
    options = parser.parse_args()
    torch.set_grad_enabled(False)

    files = sorted(options.data.glob("*.JPEG"))
    pictures = np.stack([Image.open(file).convert("RGB").resize((SIDE, SIDE)) for file in files])
    pictures = np.ascontiguousarray(pictures.transpose(0, 3, 1, 2))
    report = mimetry.audit(Sorter(), pictures, method="active", budget=250, seeds=3, curve_points=0)
    shares = 100 * report.to_frame()["fidelity"]
    print(f"floor {100 * report.floor:.1f} | {shares.mean():.1f} ({shares.min():.1f}–{shares.max():.1f})")


if __name__ == "__main__":
    main()
