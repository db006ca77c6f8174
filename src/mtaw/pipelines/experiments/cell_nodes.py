from collections.abc import Callable
from pathlib import Path
from typing import Any

from mtaw.data.examples import Examples
from mtaw.data.table import Table
from mtaw.study.config import ExperimentsConfig
from mtaw.training.config import Recipe

Plan = Callable[[dict[str, Recipe], ExperimentsConfig], list[Recipe]]


def run_cells(
    plan: Plan,
    train: Table,
    validation: Table,
    test: Table,
    vocabulary: Table,
    store: Path,
    recipes: dict[str, Any],
    study: ExperimentsConfig,
) -> list[dict[str, Any]]:
    """Train and test each planned recipe, unless the store has its result already."""
    if not (planned := plan(recipes, study)):
        return []
    from mtaw.study.cells import Cells, Store

    apart = Examples.from_tables(train), Examples.from_tables(validation)
    item_count = len(vocabulary.local())
    cells = Cells(
        Store(store, item_count, *apart),
        Examples.to_learn(item_count, train, validation),
        Examples.from_tables(test),
        study.cell_minutes,
    )
    return [cells.run(recipe) for recipe in planned]
