from typing import TYPE_CHECKING, Any

import numpy as np

from mtaw.data.examples import Examples
from mtaw.data.table import Table
from mtaw.data.vocabulary import item_ids
from mtaw.files import digest

if TYPE_CHECKING:
    from mtaw.serving.folder import ModelFolder, Sessions
    from mtaw.training.storage import Tensors, TrainedModel


def pack_model_folder(
    trained: "TrainedModel",
    vocabulary: Table,
    tensors: "Tensors",
    test: Table,
    split: Table,
    delivery: dict[str, Any],
    metrics: dict[str, Any],
    _report: str,  # so that the folder, which marks a run as finished, is written last
) -> tuple["ModelFolder", "Sessions"]:
    from mtaw.serving.folder import ModelFolder, Sessions
    from mtaw.training.storage import as_examples

    ids, learnt, name = item_ids(vocabulary), as_examples(tensors), delivery["delivered"]
    (learnt_until,) = Table(f"SELECT max(date) FROM {split} WHERE split <> 'test'").first_row()
    dates = Table(
        f"""SELECT date FROM {test.where("is_target")} AS examples
            JOIN {split} AS sessions ON examples.session = sessions.number
            ORDER BY number"""
    ).local()
    description = {
        "model": name,
        "settings": delivery["settings"],
        "data": {
            "fingerprint": digest([ids, learnt.digest()]),
            "source": metrics["data"]["source"],
            "items": len(ids),
            "examples": len(learnt),
            "learnt_until": learnt_until,
        },
        "metrics": {"validation": delivery["validation"].get(name), "test": metrics["test"][name]},
    }
    model, clicks = trained.for_vocabulary(digest(ids)), np.bincount(learnt.clicks, None, len(ids))
    sessions = Sessions(learnt, Examples.from_tables(test), dates.fetchnumpy()["date"])
    return ModelFolder(model, ids, clicks, description), sessions
