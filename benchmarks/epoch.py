"""Time a training epoch on the CPU: ours, the plain form, the floor and two peers, in one run.

python -m benchmarks.epoch FOLDER [--env tmall] [--only NAME ...]

FOLDER holds the published split, which `kedro run --env tmall` downloads into data/01_raw/. The
peers are installed into .venv-peers/ the first time. Each form runs in a process of its own.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.processes import Cost, measure

PROJECT = Path(__file__).parents[1]
PEERS = PROJECT / "benchmarks" / "peers"
PEER_STEPS = {"recbole": 8, "rectools": 8}
FORMS = {
    "sampled": "mtaw, the sampled softmax",
    "exact": "mtaw, the exact softmax",
    "exact_float32": "mtaw, the exact softmax in float32",
    "floor": "the three bare products, in float32",
    "plain": "the plain form",
    "plain_undropped": "the plain form, without item dropout",
    "recbole": "RecBole's SASRec",
    "rectools": "RecTools' SASRec",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--env", default="tmall")
    parser.add_argument("--only", nargs="+", choices=FORMS, default=list(FORMS))
    parser.add_argument("--score", default="27", help="the validation NDCG@20 to reach")
    arguments = parser.parse_args()
    data = [arguments.env, str(arguments.folder.absolute()), arguments.score]

    ours = None
    for form in arguments.only:
        cost, result = time_peer(form, data) if form in PEER_STEPS else time_form(form, data)
        seconds = result.pop("epoch")
        ours = ours or seconds
        print(
            f"{FORMS[form]:<46}{seconds:8.1f} s{seconds / ours:7.2f} times{cost.gigabytes:6.2f} GB"
        )
        for name, value in result.items():
            print(f"    {name}: {value}", flush=True)


def time_form(form: str, data: list[str]) -> tuple[Cost, dict]:
    command = [sys.executable, "-m", "benchmarks.epoch_forms", form, *data]
    cost, output = measure(command, PROJECT)
    return cost, json.loads(output)


def time_peer(peer: str, data: list[str]) -> tuple[Cost, dict]:
    environment = PROJECT / ".venv-peers"
    python, installed = environment / "bin" / "python", environment / ".installed"
    if not installed.exists():
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        install = ["-m", "pip", "install", "--quiet", "-r", str(PEERS / "requirements.txt")]
        subprocess.run([str(python), *install], check=True)
        installed.touch()
    with TemporaryDirectory() as temporary:
        folder = Path(temporary) / "sessions"
        _, shape = time_form("export", [*data, str(folder)])
        numbers = map(str, [shape["dimension"], shape["window"], PEER_STEPS[peer]])
        command = [str(python), str(PEERS / "sasrec.py"), peer, str(folder), *numbers]
        cost, output = measure(command, folder)
    return cost, {"epoch": float(output), "extrapolated from steps": PEER_STEPS[peer]}


if __name__ == "__main__":
    main()
