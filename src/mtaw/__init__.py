"""Next-item recommendation for anonymous sessions with MTAW (SIGIR 2023)."""

import os
from typing import TYPE_CHECKING, Any

from mtaw.errors import UserError

if TYPE_CHECKING:
    from mtaw.serving.recommender import Recommender

__all__ = ["Recommender", "UserError"]
__version__ = "0.1.0"

# By default an idle OpenMP thread spins for milliseconds. Beside a busy process it then takes the
# core that the working thread needs, and training slows down tenfold. torch reads this on import.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")


def __getattr__(name: str) -> Any:
    """So that importing the package is quick."""
    if name == "Recommender":
        from mtaw.serving.recommender import Recommender

        return Recommender
    raise AttributeError(f"module 'mtaw' has no attribute {name!r}")
