"""Give a trained network a row for each product of a table. It needs no torch and no training.

Shapes: N items that it has learnt, M with the table's others, V tokens that it has learnt.
"""

from typing import Any

import numpy as np
from scipy.sparse import vstack

from mtaw.arrays import Arrays
from mtaw.data.products import Products, as_matrix

# A ranker reorders a shortlist in any case, so its model searches as soon as that is quicker. A
# network alone stays exact on the benchmarks, where it is compared with papers.
MOST_EXACT_ITEMS, MOST_EXACT_ITEMS_WITH_RANKER = 100_000, 30_000
COLD_SHARE = 0.05  # the prior chance that a click goes to some product that had none before
UNPLACED = -30  # the log prior of an item that has neither clicks nor attributes


def item_table(weights: Arrays) -> tuple[np.ndarray, np.ndarray | None]:
    """Of a network whose products are placed: its [M, d] vectors, and any [M] log priors."""
    by_name = {name.removeprefix("network."): values for name, values in weights.items()}
    return by_name.get("items.ids.weight", np.zeros((0, 0))), by_name.get("log_prior")


def scored_items(weights: Arrays) -> int:
    log_prior = item_table(weights)[1]
    return len(weights["fallback"] if log_prior is None else log_prior)


def is_approximate(description: dict[str, Any], weights: Arrays) -> bool:
    method = description.get("retrieval", "exact")
    most = MOST_EXACT_ITEMS_WITH_RANKER if "ranker" in description else MOST_EXACT_ITEMS
    return scored_items(weights) > most if method == "auto" else method != "exact"


def place_products(weights: Arrays, products: Products | None) -> Arrays:
    """The weights with M rows that replace a model's own. None, if it has learnt no attributes."""
    suffix = "items.attributes.keys"
    network = next((name.removesuffix(suffix) for name in weights if name.endswith(suffix)), None)
    if network is None:
        return {}
    bag = {name.rpartition(".")[2]: weights[name] for name in weights if ".attributes." in name}
    ids, count = weights[f"{network}items.ids.weight"], len(bag["tokens"])
    shares = as_matrix(bag["tokens"], bag["shares"], len(bag["weight"]))
    if products:
        shares = vstack([shares, products.token_shares(bag["keys"])[count:]], format="csr")
    table, added = shares @ bag["weight"], (0, shares.shape[0] - count)
    np.add(table[:count], ids, out=table[:count], where=bag["is_clicked"][:, None])

    is_cold, is_placed = ~np.pad(bag["is_clicked"], added), shares.sum(axis=1) > 0
    # The cold products share one prior, so that any number of them cannot crowd out the others.
    prior = min(1, COLD_SHARE * (~is_cold).sum() / max(1, (is_cold & is_placed).sum()))
    log_prior = is_cold * np.where(is_placed, np.log(prior), UNPLACED)
    placed = {"items.ids.weight": table, "log_prior": log_prior.astype(np.float32)}
    if (popularity := weights.get(f"{network}repeat_head.popularity")) is not None:
        placed["repeat_head.popularity"] = np.where(
            is_cold, popularity.min(), np.pad(popularity, added)
        )
    return {network + name: values for name, values in placed.items()}
