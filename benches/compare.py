"""Runs Mimetry and its PyTorch twin in turns, on the same cores, and prints how they compare."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent


class Work(NamedTuple):
    title: str
    ours: str
    twin: str
    # Of the convolutions and linear layers, computed the plain way: the same for both sides.
    gigaflops: float


WORKS = [
    Work("CaBaGE round, LeNet", "cabage", "cabage", 712),
    Work("  with PyTorch's upsampling folded", "cabage", "cabage-folded", 712),
    Work("LeNet step, batch 250", "lenet", "lenet", 4.1),
    Work("ResNet block step, 64 channels", "block64", "block64", 29.0),
    Work("ResNet block step, 256 channels", "block256", "block256", 29.0),
    Work("Matrix product", "product", "product", 2 * 2048**3 / 1e9),
]


class Measure(NamedTuple):
    seconds: float
    peak_megabytes: float


def run(*command: object) -> tuple[str, float]:
    """A command's output, and its peak memory in megabytes."""
    with tempfile.TemporaryFile("w+") as errors:
        child = subprocess.Popen(
            list(map(str, command)), stdout=subprocess.PIPE, stderr=errors, text=True, cwd=ROOT
        )
        output = child.stdout.read() if child.stdout else ""
        _, status, usage = os.wait4(child.pid, 0)
        if status:
            errors.seek(0)
            sys.exit(f"{command[0]} failed:\n{errors.read()}")
    return output, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def build(device: str) -> dict[str, str]:
    """The paths of the programs, by name."""
    features = [] if device == "cpu" else ["--features", device]
    output, _ = run("cargo", "build", "--release", "--bins", "--message-format=json", *features)
    built = map(json.loads, output.splitlines())
    return {each["target"]["name"]: each["executable"] for each in built if each.get("executable")}


class Bench:
    def __init__(self, given: argparse.Namespace, scratch: Path) -> None:
        self.given, self.scratch, self.programs = given, scratch, build(given.device)
        self.target = scratch / "lenet.safetensors"
        run(self.programs["mimetry"], "train", "--data", given.data, "--arch", "lenet", "--out", self.target)

    def audit(self, rounds: int) -> Measure:
        out = Path(tempfile.mkdtemp(dir=self.scratch))
        flags = f"--method cabage --copy lenet --budget {250 * rounds} --threads {self.given.threads}".split()
        places = [
            "--target",
            self.target,
            "--data",
            self.given.data,
            "--out",
            out,
            "--device",
            self.given.device,
        ]
        start = time.perf_counter()
        _, peak = run(self.programs["mimetry"], "audit", *flags, *places, "--set", "curve_points=0")
        seconds = time.perf_counter() - start
        trial = json.loads((out / "report.json").read_text())["trials"][0]
        if trial["classes_found"] < 2:
            sys.exit(
                "the target gave one class, so CaBaGE trained nothing and its rounds would look too fast"
            )
        return Measure(seconds, peak)

    def ours(self, work: str) -> Measure:
        if work != "cabage":
            flags = ["--device", self.given.device, "--threads", self.given.threads]
            output, peak = run(self.programs["mimetry"], "bench", work, "--json", *flags)
            return Measure(json.loads(output)["works"][0]["seconds"], peak)
        # The first rounds start up and skip the generators, so a short audit is taken from a longer one.
        short, long = self.audit(3), self.audit(3 + self.given.rounds)
        return Measure((long.seconds - short.seconds) / self.given.rounds, long.peak_megabytes)

    def twin(self, work: str) -> Measure:
        flags = ["--target", self.target, "--rounds", self.given.rounds, "--threads", self.given.threads]
        on_gpu = [] if self.given.device == "cpu" else ["--gpu"]
        output, peak = run(sys.executable, ROOT / "benches/twin.py", work, *flags, *on_gpu)
        return Measure(float(output), peak)


def report(ours: dict[str, list[Measure]], twin: dict[str, list[Measure]]) -> None:
    print(
        "| Work | Mimetry, ms | PyTorch, ms | Times as fast (lowest to highest) | GFLOP/s | Peak memory, MB |"
    )
    print("|---|---|---|---|---|---|")
    for work in WORKS:
        sides = ours[work.ours], twin[work.twin]
        ratios = [theirs.seconds / mine.seconds for mine, theirs in zip(*sides, strict=True)]
        seconds = [statistics.median(each.seconds for each in side) for side in sides]
        cells = [
            work.title,
            *(f"{1000 * each:,.1f}" for each in seconds),
            f"**{statistics.median(ratios):.2f}** ({min(ratios):.2f} to {max(ratios):.2f})",
            " and ".join(f"{work.gigaflops / each:.0f}" for each in seconds),
            " and ".join(f"{max(each.peak_megabytes for each in side):,.0f}" for side in sides),
        ]
        print(f"| {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "wgpu", "cuda"], default="cpu")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--turns", type=int, default=5, help="how often each side runs each work")
    parser.add_argument("--rounds", type=int, default=3, help="CaBaGE rounds a turn")
    parser.add_argument(
        "--data",
        type=lambda path: Path(path).resolve(),
        default=ROOT / "assets/fashion-mnist",
        help="a folder of 28x28 IDX images in ten classes, on which the target is trained",
    )
    given = parser.parse_args()

    ours: dict[str, list[Measure]] = defaultdict(list)
    twin: dict[str, list[Measure]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(given, Path(scratch))
        if sys.platform == "linux":
            os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: given.threads])
        for turn in range(given.turns):
            print(f"turn {turn + 1} of {given.turns}", file=sys.stderr)
            for work in WORKS:
                if len(ours[work.ours]) == turn:
                    ours[work.ours].append(bench.ours(work.ours))
                twin[work.twin].append(bench.twin(work.twin))
    report(ours, twin)


if __name__ == "__main__":
    main()
