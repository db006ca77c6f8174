"""Next-item recommendation for anonymous sessions with MTAW (SIGIR 2023)."""

import os
from typing import TYPE_CHECKING, Any

from mtaw.errors import UserError

if TYPE_CHECKING:
    from mtaw.serving.recommender import Recommender
    from mtaw.workflows import train

__all__ = ["Recommender", "UserError", "train"]
__version__ = "0.1.0"

# By default an idle OpenMP thread spins for milliseconds. Beside a busy process it then takes the
# core that the working thread needs, and training slows down tenfold. torch reads this on import.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # ONNX Runtime reads this on import


def __getattr__(name: str) -> Any:
    """So that importing the package is quick."""
    if name == "Recommender":
        from mtaw.serving.recommender import Recommender

        return Recommender
    if name == "train":
        from mtaw.workflows import train

        return train
    raise AttributeError(f"module 'mtaw' has no attribute {name!r}")
