"""What the settings of all components share.

Settings are standard dataclasses, so that the core runs where pydantic is not installed.
`mtaw.project.parameters` checks their types and limits before a run.
"""

from dataclasses import field
from typing import Any, TypeVar

T = TypeVar("T")


def limited(default: T, **limits: Any) -> T:
    """A dataclass field with limits in pydantic's words: `ge`, `gt`, `le`, `lt`, `pattern`."""
    return field(default=default, metadata=limits)
