from mtaw.pipelines.tuning.pipeline import create_pipeline

__all__ = ["create_pipeline"]
