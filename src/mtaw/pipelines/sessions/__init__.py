from mtaw.pipelines.sessions.pipeline import create_pipeline

__all__ = ["create_pipeline"]
