"""Times a whole audit through `mimetry serve` on loopback, and prints the rows that it moves a second."""

import argparse
import gzip
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mimetry", type=Path, default=ROOT / "target/release/mimetry")
    parser.add_argument("--budget", default="200k")
    parser.add_argument("--turns", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:

        def command(arguments: str) -> list[str]:
            return [str(options.mimetry.resolve()), *arguments.split()]

        def run(arguments: str) -> None:
            subprocess.run(command(arguments), cwd=folder, check=True, capture_output=True)

        Path(folder, "rows.csv").write_bytes(
            gzip.decompress((ROOT / "assets/adult/test.csv.gz").read_bytes())
        )
        data = "--data rows.csv --label income"
        run(f"train {data} --arch mlp --epochs 5 --out model.safetensors")
        serve = command("serve --target model.safetensors --port 0")
        with subprocess.Popen(serve, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout
                url, rates = server.stdout.readline().strip(), []
                # One pass of a small network, so that the time is the traffic's and not the fit's.
                copy = "--copy mlp:8 --set fit.recipe=quick --set fit.epochs=1 --set curve_points=0"
                for turn in range(options.turns):
                    start = time.perf_counter()
                    trial = f"--method random --seeds 1 --budget {options.budget}"
                    run(f"audit --target {url} {data} {trial} {copy} --out {turn}")
                    seconds = time.perf_counter() - start
                    report = json.loads(Path(folder, str(turn), "report.json").read_text())
                    rates.append(report["traffic"]["sent"] / seconds)
            finally:
                server.kill()
    print(f"{statistics.median(rates):,.0f} rows a second ({min(rates):,.0f} to {max(rates):,.0f})")


if __name__ == "__main__":
    main()
