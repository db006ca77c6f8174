"""The project's pipelines. Each starts from the raw log, so none needs an earlier command."""

from kedro.pipeline import Pipeline

from mtaw.pipelines.augmentation import pipeline as augmentation
from mtaw.pipelines.delivery import pipeline as delivery
from mtaw.pipelines.evaluate import pipeline as evaluate
from mtaw.pipelines.evaluation import pipeline as evaluation
from mtaw.pipelines.experiments import pipeline as experiments
from mtaw.pipelines.ingestion import pipeline as ingestion
from mtaw.pipelines.recommend import pipeline as recommend
from mtaw.pipelines.sessions import pipeline as sessions
from mtaw.pipelines.training import pipeline as training
from mtaw.pipelines.tuning import pipeline as tuning
from mtaw.pipelines.update import pipeline as update


def register_pipelines() -> dict[str, Pipeline]:
    to_events = ingestion.create_pipeline()
    to_sessions = to_events + sessions.create_pipeline()
    to_examples = to_sessions + augmentation.create_pipeline()
    to_report = to_examples + training.create_pipeline() + evaluation.create_pipeline()
    to_model_folder = to_report + delivery.create_pipeline()
    return {
        "__default__": to_model_folder,
        # The kinds of run, which `mtaw.project.kinds` describes.
        "training": to_model_folder,
        "update": ingestion.create_pipeline("update") + update.create_pipeline(),
        "evaluate": ingestion.create_pipeline("evaluate") + evaluate.create_pipeline(),
        "recommend": ingestion.create_pipeline("recommend") + recommend.create_pipeline(),
        "experiments": to_examples + experiments.create_pipeline(),
        "tuning": to_examples + tuning.create_pipeline(),
        # A training, up to a stage.
        "ingestion": to_events,
        "sessions": to_sessions,
        "augmentation": to_examples,
        "evaluation": to_model_folder,
    }
