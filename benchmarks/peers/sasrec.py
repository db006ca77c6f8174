"""Time a peer's SASRec. It runs in the peers' own environment, and prints seconds for an epoch.

python sasrec.py recbole|rectools SESSIONS_FOLDER DIMENSION WINDOW STEPS

Both keep their own defaults, but for the dimension, the window and a softmax over all items.
"""

import sys
import time
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd


def time_recbole(folder: Path, dimension: int, window: int, steps: int) -> float:
    from recbole.config import Config
    from recbole.data import create_dataset, data_preparation
    from recbole.model.sequential_recommender import SASRec
    from recbole.trainer import Trainer

    settings = {
        "data_path": str(folder.parent),
        "load_col": {"inter": ["user_id", "item_id", "timestamp"]},
        "hidden_size": dimension,
        "MAX_ITEM_LIST_LENGTH": window,
        "train_neg_sample_args": None,
        "use_gpu": False,
    }
    config = Config("SASRec", folder.name, config_dict=settings)
    dataset = create_dataset(config)
    examples = dataset.inter_num - (dataset.user_num - 1)  # with those that it would hold out
    loader = data_preparation(config, dataset)[0]
    trainer, batches = Trainer(config, SASRec(config, loader.dataset)), iter(loader)
    trainer._train_epoch(islice(batches, 1), 0)  # warm-up
    start = time.perf_counter()
    trainer._train_epoch(islice(batches, steps), 0)
    return (time.perf_counter() - start) / steps * examples / config["train_batch_size"]


def time_rectools(folder: Path, dimension: int, window: int, steps: int) -> float:
    from pytorch_lightning import Callback, Trainer
    from rectools.dataset import Dataset
    from rectools.models import SASRecModel

    class Clock(Callback):
        def on_train_batch_end(self, trainer: Any, *_: Any) -> None:
            ends.append((time.perf_counter(), trainer.num_training_batches))

    ends: list[tuple[float, int]] = []
    clicks = pd.read_csv(
        folder / f"{folder.name}.inter",
        sep="\t",
        header=0,
        names=["user_id", "item_id", "datetime"],
    )
    clicks = clicks.assign(datetime=pd.to_datetime(clicks.datetime, unit="s"), weight=1)
    model = SASRecModel(n_factors=dimension, session_max_len=window, loss="softmax")
    model._trainer = Trainer(
        accelerator="cpu", max_steps=steps + 1, callbacks=[Clock()], barebones=True
    )
    model.fit(Dataset.construct(clicks))
    (start, steps_per_epoch), (end, _) = ends[0], ends[-1]  # the first step is a warm-up
    return (end - start) / steps * steps_per_epoch


if __name__ == "__main__":
    peer, folder, *numbers = sys.argv[1:]
    del sys.argv[1:]  # RecBole would read them
    print(globals()[f"time_{peer}"](Path(folder), *map(int, numbers)))
