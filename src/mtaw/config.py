"""What the settings of all components share.

Settings are standard dataclasses, so that the core runs where pydantic is not installed.
`mtaw.project.parameters` checks their types and limits before a run.
"""

from dataclasses import field
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")

PACKAGE = Path(__file__).parent
# A wheel holds a copy; an editable install has the checkout's own.
CONF = PACKAGE / "conf" if (PACKAGE / "conf").is_dir() else PACKAGE.parents[1] / "conf"


def limited(default: T, **limits: Any) -> T:
    """A dataclass field with limits in pydantic's words: `ge`, `gt`, `le`, `lt`, `pattern`."""
    return field(default=default, metadata=limits)
