"""Next-item recommendation for anonymous sessions with MTAW (SIGIR 2023)."""

from typing import TYPE_CHECKING, Any

from mtaw.errors import UserError

if TYPE_CHECKING:
    from mtaw.serving.recommender import Recommender

__all__ = ["Recommender", "UserError"]
__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    """So that importing the package is quick."""
    if name == "Recommender":
        from mtaw.serving.recommender import Recommender

        return Recommender
    raise AttributeError(f"module 'mtaw' has no attribute {name!r}")
