"""The project's pipelines. Each starts from the raw data, so none needs an earlier command."""

from kedro.pipeline import Pipeline

from mtaw.pipelines import (
    augmentation,
    delivery,
    evaluate,
    evaluation,
    experiments,
    ingestion,
    recommend,
    sessions,
    training,
    tuning,
    update,
)


def register_pipelines() -> dict[str, Pipeline]:
    to_events = ingestion.create_pipeline()
    to_sessions = to_events + sessions.create_pipeline()
    to_examples = to_sessions + augmentation.create_pipeline()
    to_report = to_examples + training.create_pipeline() + evaluation.create_pipeline()
    to_report += delivery.create_pipeline()
    return {
        "__default__": to_report,
        "ingestion": to_events,
        "sessions": to_sessions,
        "augmentation": to_examples,
        "training": to_report,
        "evaluation": to_report,
        "recommend": to_events + recommend.create_pipeline(),
        "update": to_events + update.create_pipeline(),
        "evaluate": to_events + evaluate.create_pipeline(),
        "experiments": to_examples + experiments.create_pipeline(),
        "tuning": to_examples + tuning.create_pipeline(),
    }
