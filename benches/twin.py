"""Mimetry's benchmarked work in PyTorch, at its best: channels-last, with fused optimisers.

It prints one time in seconds: the median of a step, or the mean of a CaBaGE round.
"""

import argparse
import statistics
import time
from collections.abc import Callable

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor, nn

LAST = torch.channels_last
BATCH, CLASSES = 250, 10


def lenet() -> nn.Sequential:
    def stage(inputs: int, outputs: int) -> list[nn.Module]:
        return [
            nn.Conv2d(inputs, outputs, 5, padding=2),
            nn.BatchNorm2d(outputs),
            nn.ReLU(True),
            nn.MaxPool2d(2),
        ]

    return nn.Sequential(*stage(1, 16), *stage(16, 32), nn.Flatten(), nn.Linear(1568, CLASSES)).to(
        memory_format=LAST
    )


def sgd(network: nn.Module, rate: float) -> torch.optim.SGD:
    return torch.optim.SGD(network.parameters(), rate, momentum=0.9, weight_decay=5e-4, fused=True)


def now() -> float:
    if torch.get_default_device().type != "cpu":
        torch.accelerator.synchronize()
    return time.perf_counter()


def median_seconds(step: Callable[[], object]) -> float:
    times: list[float] = []
    while sum(times[3:]) < 2:
        start = now()
        step()
        times.append(now() - start)
    return statistics.median(times[3:])


def time_step(network: nn.Module, backward: Callable[[], None]) -> float:
    optimiser = sgd(network, 0.01)

    def step() -> None:
        optimiser.zero_grad()
        backward()
        optimiser.step()

    return median_seconds(step)


def time_lenet() -> float:
    network, labels = lenet(), torch.randint(CLASSES, [BATCH])
    images = torch.randn(BATCH, 1, 28, 28).to(memory_format=LAST)
    return time_step(network, lambda: F.cross_entropy(network(images), labels).backward())


def time_block(channels: int, side: int) -> float:
    def half() -> list[nn.Module]:
        return [nn.Conv2d(channels, channels, 3, padding=1, bias=False), nn.BatchNorm2d(channels)]

    branch = nn.Sequential(*half(), nn.ReLU(True), *half()).to(memory_format=LAST)
    batch = torch.randn(64, channels, side, side).to(memory_format=LAST)
    slopes = torch.randn_like(batch) / batch.numel()

    def backward() -> None:
        x = batch.detach().requires_grad_()
        branch(x).add_(x).relu_().backward(slopes)

    return time_step(branch, backward)


def time_product() -> float:
    matrix = torch.randn(2048, 2048)
    return median_seconds(lambda: matrix @ matrix)


class Generator(nn.Module):
    def __init__(self, fold: bool) -> None:
        super().__init__()
        self.fold = fold
        self.seed = nn.Linear(256, 128 * 7 * 7)
        self.convs = nn.ModuleList(nn.Conv2d(a, b, 3, padding=1) for a, b in [(128, 128), (128, 64), (64, 1)])
        self.norms = nn.ModuleList(nn.BatchNorm2d(width, affine=width > 1) for width in [128, 128, 64, 1])
        # Along one axis, which of three taps make up each of the four of the transposed convolution.
        self.merge = torch.tensor([[0.0, 0, 1], [0, 1, 1], [1, 1, 0], [1, 0, 0]])

    def enlarge(self, x: Tensor, conv: nn.Conv2d) -> Tensor:
        if not self.fold:
            return conv(F.interpolate(x, scale_factor=2))
        weight = (self.merge @ conv.weight @ self.merge.T).transpose(0, 1)
        return F.conv_transpose2d(x, weight, conv.bias, stride=2, padding=1)

    def forward(self, count: int) -> Tensor:
        x = self.norms[0](self.seed(torch.randn(count, 256)).view(count, 128, 7, 7).to(memory_format=LAST))
        for conv, norm in zip(self.convs[:2], self.norms[1:3], strict=True):
            x = F.leaky_relu_(norm(self.enlarge(x, conv)), 0.2)
        return self.norms[3](self.convs[2](x)).tanh()


class Cabage:
    """With the paper's settings. It is told the class count, and its store never fills."""

    def __init__(self, target: str, fold: bool) -> None:
        self.target = lenet().eval().requires_grad_(False)
        self.target.load_state_dict(
            {name.removeprefix("0."): each for name, each in load_file(target).items()}
        )
        self.generators = nn.ModuleList(Generator(fold) for _ in range(8)).to(memory_format=LAST)
        self.clones = nn.ModuleList([lenet(), lenet()])
        self.adam = torch.optim.Adam(self.generators.parameters(), 1e-4, fused=True)
        self.sgd = sgd(self.clones, 0.1)
        self.images, self.labels = torch.empty(0, 1, 28, 28), torch.empty(0, dtype=torch.long)

    def generate_and_judge(self) -> tuple[Tensor, Tensor]:
        shares = [generator(31 + (index < 2)) for index, generator in enumerate(self.generators)]
        images = torch.cat(shares).to(memory_format=LAST)
        return images, torch.stack([clone(images).softmax(1) for clone in self.clones])

    def update_generators(self) -> None:
        self.adam.zero_grad()
        opinions = self.generate_and_judge()[1]
        shares = opinions.mean((0, 1)) + 1e-6
        (0.2 * (shares * shares.log()).sum() - opinions.std(0).mean()).backward()
        self.adam.step()

    def choose_queries(self) -> Tensor:
        images, opinions = zip(*(self.generate_and_judge() for _ in range(4)), strict=True)
        first, second = torch.cat(opinions, 1)
        order = (first - second).abs().sum(1).argsort(descending=True)
        votes = F.one_hot((first + second).argmax(1)[order], CLASSES)
        in_quota = (votes.cumsum(0) * votes).sum(1) <= BATCH // CLASSES
        chosen, rest = order[in_quota], order[~in_quota]
        half = (BATCH - len(chosen)) // 2
        by_chance = rest[half:][torch.randperm(len(rest) - half)]
        return torch.cat(images)[torch.cat([chosen, rest[:half], by_chance])[:BATCH]]

    def update_clones(self, rows: Tensor) -> None:
        self.sgd.zero_grad()
        images = self.images[rows].to(memory_format=LAST)
        for clone in self.clones:
            F.cross_entropy(clone(images), self.labels[rows]).backward()
            nn.utils.clip_grad_norm_(clone.parameters(), 1.0)
        self.sgd.step()

    def round(self) -> None:
        self.generators.train()
        self.clones.eval().requires_grad_(False)
        for _ in range(3):
            self.update_generators()
        self.generators.eval()
        with torch.no_grad():
            queries = self.choose_queries()
        self.images = torch.cat([self.images, queries])
        self.labels = torch.cat([self.labels, self.target(queries).argmax(1)])
        self.clones.train().requires_grad_(True)
        self.update_clones(torch.arange(len(self.labels) - BATCH, len(self.labels)))
        rarity = self.labels.bincount()[self.labels].reciprocal()
        for _ in range(12):
            self.update_clones(rarity.multinomial(BATCH, replacement=True))


def time_cabage(target: str, rounds: int, fold: bool) -> float:
    cabage = Cabage(target, fold)
    with torch.no_grad():
        # The first guard: statistics that have settled before any query is made.
        for generator in cabage.generators:
            for norm in generator.norms:
                norm.momentum = 1.0
            generator(32)
            for norm in generator.norms:
                norm.momentum = 0.1
    cabage.round()
    start = now()
    for _ in range(rounds):
        cabage.round()
    return (now() - start) / rounds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "work", choices=["cabage", "cabage-folded", "lenet", "block64", "block256", "product"]
    )
    parser.add_argument("--target", help="for CaBaGE: a LeNet from `mimetry train`")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--gpu", action="store_true")
    given = parser.parse_args()
    torch.manual_seed(0)
    torch.set_num_threads(given.threads)
    if given.gpu:
        if not torch.accelerator.is_available():
            parser.error("this PyTorch finds no GPU")
        torch.set_default_device(torch.accelerator.current_accelerator())
        torch.backends.cudnn.benchmark = True
    works: dict[str, Callable[[], float]] = {
        "cabage": lambda: time_cabage(given.target, given.rounds, fold=False),
        "cabage-folded": lambda: time_cabage(given.target, given.rounds, fold=True),
        "lenet": time_lenet,
        "block64": lambda: time_block(64, 32),
        "block256": lambda: time_block(256, 8),
        "product": time_product,
    }
    print(works[given.work]())


if __name__ == "__main__":
    main()
