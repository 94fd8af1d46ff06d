"""Time and peak memory on data of the usual size, and of ten times that: `python3 benches/scale.py [MIMETRY]`"""

import gzip
import os
import random
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
MIMETRY = Path(sys.argv[1] if len(sys.argv) > 1 else ROOT / "target/release/mimetry").resolve()
AREA = 28 * 28


def write_table(count: int) -> None:
    """Adult's rows with other ages and hours, so that few repeat."""
    header, *rows = [
        line.split(",")
        for line in gzip.decompress((ROOT / "assets/adult/train.csv.gz").read_bytes()).decode().splitlines()
    ]
    with open("rows.csv", "w") as file:
        print(*header, sep=",", file=file)
        for row in random.choices(rows, k=count):
            for name in ["age", "hours_per_week"]:
                row = [
                    str(int(cell) + random.randrange(9)) if own == name else cell
                    for own, cell in zip(header, row, strict=True)
                ]
            print(*row, sep=",", file=file)


def write_images(count: int) -> None:
    """Fashion-MNIST's images with a random first row, as one IDX file and as a folder of pictures."""
    pixels = gzip.decompress((ROOT / "assets/fashion-mnist/train-images-idx3-ubyte.gz").read_bytes())[16:]
    Path("pictures/all").mkdir(parents=True, exist_ok=True)
    with open("t10k-images-idx3-ubyte", "wb") as file:
        file.write(struct.pack(">4I", 0x803, count, 28, 28))
        for number in range(count):
            start = random.randrange(0, len(pixels), AREA)
            image = random.randbytes(28) + pixels[start + 28 : start + AREA]
            file.write(image)
            Path(f"pictures/all/{number}.pgm").write_bytes(b"P5 28 28 255\n" + image)


def measure(arguments: str) -> str:
    start = time.perf_counter()
    process = subprocess.Popen(
        [MIMETRY, *arguments.split()], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"mimetry {arguments} failed")
    return f"{time.perf_counter() - start:.1f} s, {usage.ru_maxrss / 1000:.0f} MB"


def main() -> None:
    random.seed(0)
    measure(
        f"train --data {ROOT}/assets/adult/train.csv.gz --label income --epochs 5 --out table.safetensors"
    )
    measure(f"train --data {ROOT}/assets/fashion-mnist --arch lenet --epochs 2 --out image.safetensors")
    table = "--target table.safetensors --data rows.csv"
    image = "audit --target image.safetensors --method collage --copy lenet --budget 2000 --data"
    for times in [1, 10]:
        write_table(50_000 * times)
        write_images(10_000 * times)
        for name, arguments in {
            f"predict, {50_000 * times} rows": f"predict {table}",
            f"audit, {50_000 * times} rows": f"audit {table} --label income --seeds 1 --out table{times}",
            f"audit, {10_000 * times} images in IDX": f"{image} t10k-images-idx3-ubyte --out idx{times}",
            f"audit, {10_000 * times} picture files": f"{image} pictures --out pictures{times}",
        }.items():
            print(f"{name:32} {measure(arguments)}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
