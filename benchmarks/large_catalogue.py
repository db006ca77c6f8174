"""One epoch over a million items, and the ranking of some examples, on the CPU.

python -m benchmarks.large_catalogue [--items 1000000] [--examples 10000000] [--plus]
    [--save <folder, for benchmarks.serving --drawn>]

The generated sessions have 6 clicks on average. Each stays in one category of 50 items, and the
categories' popularity is skewed.
"""

import argparse
import resource
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.workloads import Workload
from mtaw.artifacts.folder import NewFolder
from mtaw.data.catalogue import Catalogue
from mtaw.data.examples import Examples
from mtaw.evaluation import second_stage
from mtaw.evaluation.metrics import ranking_metrics
from mtaw.inference.stages import scorer_of
from mtaw.models.base import Model
from mtaw.training.config import Recipe

ITEMS_PER_CATEGORY = 50
RANKED_EXAMPLES = 3000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=1_000_000)
    parser.add_argument("--examples", type=int, default=10_000_000)
    parser.add_argument("--plus", action="store_true", help="mtaw_plus, with its ranker")
    parser.add_argument("--save", type=Path)
    arguments = parser.parse_args()
    examples = generate(arguments.items, arguments.examples, seed=0)
    settings = {"name": "mtaw_plus", "positions": "none"} if arguments.plus else {"name": "mtaw"}
    recipe = Recipe(settings).but(training={"epochs": 1})
    trainer = Workload(examples, arguments.items, recipe).trainer()
    clicked = np.count_nonzero(np.bincount(examples.clicks))
    print(f"{len(examples):,} examples on {clicked:,} items, {trainer.describe()}")

    start = time.perf_counter()
    with TemporaryDirectory() as folder:
        (epoch,) = trainer.fit(Path(folder) / "checkpoint").epochs
    print(
        f"epoch: {epoch.seconds:.0f} s, or {time.perf_counter() - start:.0f} s with its checkpoint"
    )
    model: Model = trainer.ema
    del trainer
    if arguments.plus:
        validation = generate(arguments.items, RANKED_EXAMPLES, seed=2)
        model = second_stage.with_ranker(model, examples, validation)
    test = generate(arguments.items, RANKED_EXAMPLES, seed=1)
    for name in ("exact", "as served"):
        start = time.perf_counter()
        scorer = scorer_of(model, exact=name == "exact")
        built = time.perf_counter()
        hit_rate = ranking_metrics(scorer.lists(test, 20).items, test.targets, arguments.items)[
            "P@20"
        ]
        print(
            f"{name}: ready in {built - start:.1f} s, ranks {RANKED_EXAMPLES:,} new examples in "
            f"{time.perf_counter() - built:.1f} s, P@20 {hit_rate:.1f}"
        )
    if arguments.save:
        ids, clicks = (
            list(map(str, range(arguments.items))),
            np.bincount(examples.clicks, minlength=arguments.items),
        )
        NewFolder(model, ids, clicks, {"model": recipe.name}, None, Catalogue()).save(
            arguments.save
        )
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.2f} GB")


def generate(items: int, count: int, seed: int) -> Examples:
    random = np.random.default_rng(seed)
    lengths = 1 + random.geometric(1 / 5, count // 4)
    categories = (items // ITEMS_PER_CATEGORY * random.random(len(lengths)) ** 2).astype(np.int64)
    clicks = np.repeat(categories * ITEMS_PER_CATEGORY, lengths)
    clicks += random.integers(ITEMS_PER_CATEGORY, size=len(clicks))
    positions = np.arange(len(clicks)) - np.repeat(lengths.cumsum() - lengths, lengths)
    ends = np.flatnonzero(positions)[:count]
    return Examples(clicks[: ends[-1] + 1].copy(), ends.copy(), positions[ends])


if __name__ == "__main__":
    main()
