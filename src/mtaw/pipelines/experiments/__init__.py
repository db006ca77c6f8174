from mtaw.pipelines.experiments.pipeline import create_pipeline

__all__ = ["create_pipeline"]
