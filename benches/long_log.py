"""Time and peak memory of auditing a long log, client by client."""

import argparse
import csv
import gzip
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from datetime import datetime, timedelta
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ADULT = ROOT / "assets/adult"


def write_queries(count: int) -> None:
    """Adult's rows with other ages and hours, so that few repeat."""
    with gzip.open(ADULT / "train.csv.gz", "rt") as file:
        rows = list(csv.DictReader(file))
    with open("queries.csv", "w") as file:
        writer = csv.DictWriter(file, [name for name in rows[0] if name != "income"], extrasaction="ignore")
        writer.writeheader()
        for row in random.choices(rows, k=count):
            changed = {name: int(row[name]) + random.randrange(9) for name in ["age", "hours_per_week"]}
            writer.writerow(row | changed)


def write_log(weights: list[float]) -> None:
    """Each query with its answer, from a client drawn by `weights`."""
    with open("queries.csv") as queries, open("answers.csv") as answers, open("log.jsonl", "w") as log:
        count = sum(1 for _ in answers) - 1
        answers.seek(0)
        clients = random.choices(range(len(weights)), weights, k=count)
        entries = zip(clients, csv.DictReader(queries), csv.DictReader(answers), strict=True)
        for number, (client, query, answer) in enumerate(entries):
            entry = {
                "time": (datetime(2024, 1, 1) + timedelta(seconds=7 * number)).isoformat(),
                "client": f"client-{client}",
                "request": {name: int(cell) if cell.isdigit() else cell for name, cell in query.items()},
                "label": answer["label"],
            }
            print(json.dumps(entry), file=log)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mimetry", type=Path, default=ROOT / "target/release/mimetry")
    parser.add_argument("--target", type=Path, help="a model of Adult, in place of a network trained here")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--clients", type=int, default=1000)
    parser.add_argument("--skew", type=float, default=1, help="client n has a share of n to minus this")
    options = parser.parse_args()
    mimetry = options.mimetry.resolve()
    target = options.target.resolve() if options.target else Path("model.safetensors")
    random.seed(0)

    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        if not options.target:
            training = ["--data", str(ADULT / "train.csv.gz"), "--label", "income", "--epochs", "5"]
            subprocess.run([mimetry, "train", *training, "--out", target], check=True)
        write_queries(options.rows)
        with open("answers.csv", "w") as file:
            subprocess.run(
                [mimetry, "predict", "--target", target, "--data", "queries.csv"], stdout=file, check=True
            )
        write_log([rank**-options.skew for rank in range(1, options.clients + 1)])

        data = ["--target", target, "--data", ADULT / "test.csv.gz", "--ignore", "income"]
        log = ["--log", "log.jsonl", "--log-by", "client", "--log-time", "time"]
        start = time.perf_counter()
        audit = subprocess.Popen([mimetry, "audit", *data, *log, "--out", "run"])
        _, status, usage = os.wait4(audit.pid, 0)
        if status != 0:
            sys.exit("the audit failed")
        print(f"{time.perf_counter() - start:.0f} s, {usage.ru_maxrss / 1000:.0f} MB")
        clients = json.loads(Path("run/report.json").read_text())["clients"]
        print(Counter(client["level"] for client in clients))


if __name__ == "__main__":
    main()
