"""Sessions become examples: each prefix, with the click after it."""

from kedro.pipeline import Node, Pipeline

from mtaw.data.preparation.augmentation import augment_prefixes
from mtaw.data.preparation.context import contexts
from mtaw.pipelines.stage import stage


def create_pipeline() -> Pipeline:
    return stage(
        "augmentation",
        [
            Node(
                augment_prefixes,
                ["sessions", "items", "split", "vocabulary", "params:prefixes"],
                ["train_examples", "validation_examples", "test_examples"],
                name="augment_prefixes",
            ),
            Node(
                contexts,
                ["events", "sessions", "split"],
                ["validation_context", "test_context"],
                name="gather_context",
            ),
        ],
    )
