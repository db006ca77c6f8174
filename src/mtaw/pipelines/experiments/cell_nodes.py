from collections.abc import Callable
from pathlib import Path
from typing import Any

from mtaw.data.catalogue import Catalogue
from mtaw.data.examples import Examples
from mtaw.data.table import Table
from mtaw.evaluation.held_out import HeldOut, selection_data
from mtaw.study.config import ExperimentsConfig
from mtaw.training.config import Recipe

Plan = Callable[[dict[str, Recipe], ExperimentsConfig], list[Recipe]]


def run_cells(
    plan: Plan,
    train: Table,
    validation: Table,
    context: Table,
    vocabulary: Table,
    catalogue: Catalogue,
    test: Table,
    test_context: Table,
    store: Path,
    recipes: dict[str, Any],
    study: ExperimentsConfig,
) -> list[dict[str, Any]]:
    """Train and test each planned recipe, unless the store has its result already."""
    if not (planned := plan(recipes, study)):
        return []
    from mtaw.study.cells import Cells, Store

    held_out = HeldOut.from_tables(test, test_context, vocabulary, catalogue)
    cells = Cells(
        Store(store, *selection_data(train, validation, context, vocabulary, catalogue)),
        Examples.to_learn(held_out.item_count, train, validation).with_products(held_out.products),
        held_out.examples,
        study.cell_minutes,
    )
    return [cells.run(recipe) for recipe in planned]
