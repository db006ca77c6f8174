"""Accuracy on products that training lacks, beside a nearest-title baseline.

python -m benchmarks.cold_items <a published split's folder> <its product table>

A twentieth of the items are taken out of the training sessions, and stay in the table and in the
test. The baseline lists the products whose titles are nearest, by TF-IDF, to the last click's. The
cost to the other items is what they gain when the same model may not list the cold ones.
"""

import argparse
import pickle
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import mtaw
from mtaw.data.catalogue import Catalogue
from mtaw.data.products import Products

COLD_SHARE, K = 0.05, 20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("split", type=Path)
    parser.add_argument("table", type=Path)
    arguments = parser.parse_args()
    sessions, test = (
        pickle.loads((arguments.split / name).read_bytes())
        for name in ("all_train_seq.txt", "test.txt")
    )
    items = sorted({item for session in sessions for item in session})
    cold = set(np.random.default_rng(0).permutation(items)[: int(COLD_SHARE * len(items))].tolist())
    warm = ([item for item in session if item not in cold] for session in sessions)
    with TemporaryDirectory() as folder:
        kept = [session for session in warm if len(session) > 1]
        Path(folder, "all_train_seq.txt").write_bytes(pickle.dumps(kept))
        Path(folder, "test.txt").write_bytes(pickle.dumps(test))
        shop = mtaw.train(folder, arguments.table, {"model.name": "mtaw_plus"}, progress=False)

    prefixes = [list(map(str, prefix)) for prefix in test[0]]
    lists = {
        name: [[item for item, _ in pairs] for pairs in shop.recommend(prefixes, K, block=block)]
        for name, block in [("mtaw_plus", None), ("with cold items blocked", cold)]
    }
    lists["nearest title"] = nearest_titles(shop.catalogue, prefixes)
    is_cold = np.isin(test[1], list(cold))
    print(f"P@{K} on {is_cold.sum():,} cold targets, and on {(~is_cold).sum():,} others:")
    for name, listed in lists.items():
        hits = 100 * np.array([str(t) in own for t, own in zip(test[1], listed, strict=True)])
        print(f"{name}: {hits[is_cold].mean():.2f}, {hits[~is_cold].mean():.2f}")


def nearest_titles(catalogue: Catalogue, prefixes: list[list[str]]) -> list[list[str]]:
    """Without the prefix's own items."""
    products = Products.of([], replace(catalogue, kinds={str(catalogue.title_column): "text"}))
    indices, titles = {item: n for n, item in enumerate(products.ids)}, products.tf_idf
    lists = []
    for prefix in prefixes:
        cosines = titles @ titles[[indices[prefix[-1]]]].toarray()[0]
        cosines[[indices[item] for item in prefix]] = -1
        lists.append([products.ids[item] for item in np.argpartition(-cosines, K)[:K]])
    return lists


if __name__ == "__main__":
    main()
