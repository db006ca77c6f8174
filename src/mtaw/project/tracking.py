"""Send a finished run to MLflow, if `mlflow.uri` names a store."""

import os
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from mtaw.credentials import scrubbed
from mtaw.errors import UserError


@dataclass(frozen=True)
class MlflowConfig:
    uri: str | None = None
    experiment: str = "mtaw"


def require_mlflow(config: MlflowConfig) -> None:
    if config.uri and not find_spec("mlflow"):
        raise UserError("mlflow.uri needs an extra. Install it: pip install -e '.[mlflow]'")


def log_run(
    config: MlflowConfig,
    name: str,
    parameters: dict[str, Any],
    metrics: dict[str, dict[str, float]],
    files: list[Path],
) -> None:
    """Log a run to MLflow. `metrics` are grouped by model, or by split."""
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    import mlflow
    import pandas as pd

    try:
        mlflow.set_tracking_uri(str(config.uri))
        mlflow.set_experiment(config.experiment)
        with mlflow.start_run(run_name=name):
            mlflow.log_params(pd.json_normalize(parameters).to_dict("records")[0])
            for group, values in metrics.items():  # MLflow allows no "@" in a name
                mlflow.log_metrics({f"{group}/{n}".replace("@", "_at_"): values[n] for n in values})
            for file in files:
                mlflow.log_artifact(str(file))
    except Exception as error:  # each kind of store raises different exceptions
        cause = scrubbed(str(error), config.uri)
        raise UserError(f"The run is saved, but MLflow did not take it: {cause}") from None
