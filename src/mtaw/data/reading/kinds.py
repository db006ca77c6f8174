"""Infer what kind of attribute a column holds, from its name and a sample of its values."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mtaw.data.catalogue import DESCRIPTION, PATH_SEPARATORS, TITLE, Kind
from mtaw.data.reading.amounts import is_amount

LIST_MARK = "\x1f"  # precedes each element of a list while its column is held as text
SAMPLE_SIZE = 5000
FEWEST_ROWS_TO_JUDGE = 20  # in a shorter table, any column's values may all differ

# Patterns for whole words of a column's name.
_HIERARCHY = "(sub)?category|cat|kategorie|taxonomy|breadcrumbs?|path|department|type"
_LABEL = f"{_HIERARCHY}|brand|manufacturer|vendor|seller|group|class|genre|colou?r|author"
_TAGS = "tags?|keywords|labels|genres|categories|collections|ids"
_AMOUNT = "price|preis|prix|precio|cost|msrp|weight|width|height|length|rating|discount"
_CODE = "id|code|key|number|no|nr"
_NOT_LEARNT = (
    "url|link|href|image|img|thumbnail|slug|handle|sku|ean|gtin|upc|isbn|mpn|barcode"
    "|date|timestamp|created|updated|modified"
    "|stock|instock|inventory|quantity|qty|available|availability"
    # Counts up to the day of the export would leak the test period into training.
    "|views|clicks|sales|sold|orders|purchases|popularity|rank|reviews"
)
_URL_OR_DATE = r"^\x1f?(https?://|www\.)|^\d{4}-\d\d-\d\d|^\d\d?[./]\d\d?[./]\d{4}\b"


def infer_kind(name: str, text: pa.Array) -> tuple[Kind, bool]:
    """The column's kind, and whether a model should learn from it."""
    sample, words = (
        sample_of(text),
        " ".join(re.findall(r"[A-Z]?[^\W\d_A-Z]+|[A-Z]+(?![a-z])", name)),
    )

    def is_named(pattern: str) -> bool:
        return bool(re.search(rf"\b({pattern})\b", words.lower()))

    if _share(sample, _URL_OR_DATE) > 0.5:
        return "tags" if _share(sample, LIST_MARK) else "category", False
    all_differ = len(pc.unique(sample)) > 0.9 * len(sample) >= 0.9 * FEWEST_ROWS_TO_JUDGE
    is_label = is_named(_LABEL) and not is_named(_AMOUNT)
    kind: Kind
    is_code = False
    if _share(sample, LIST_MARK):
        kind = "path" if is_named(_HIERARCHY) and not is_named(_TAGS) else "tags"
    elif re.search(TITLE, name, re.IGNORECASE):
        kind = "text"
    elif is_amount(sample).true_count > (0.5 if is_named(_AMOUNT) else 0.9) * len(sample):
        looks_like_ids = _share(sample, r"^0\d+$|^\d{10,}$") and not is_named(_AMOUNT)
        is_id = is_label or looks_like_ids or is_named(_CODE) or is_named(_TAGS)
        kind = "category" if is_id else "number"
        is_code = all_differ and not is_named(_AMOUNT) and _share(sample, r"^\d+$") == 1
    elif (
        re.search(DESCRIPTION, name, re.IGNORECASE)
        and not is_label
        and _share(sample, r"\pZ") > 0.5
    ):
        kind = "text"
    elif _share(sample, " > ") > 0.3 or (is_named(_HIERARCHY) and path_separator(sample, 0.3)):
        kind = "path"
    elif is_named(_TAGS) or _share(sample, r"\S[|;]\S") > 0.3:
        kind = "tags"
    elif not is_label and _share(sample, r"\pZ") > 0.5 and len(pc.unique(sample)) > len(sample) / 2:
        kind = "text"
    else:
        kind, is_code = "category", all_differ
    lowest, highest = pc.min_max(text).values()
    is_constant = not len(sample) or (lowest == highest and not text.null_count)
    return kind, not (is_constant or (is_code and not is_label) or is_named(_NOT_LEARNT))


def path_separator(sample: pa.Array, least_share: float = 0) -> str | None:
    """The separator that most values have. A dot counts only in text without spaces."""
    patterns = {mark: rf"\S\s*{re.escape(mark)}\s*\S" for mark in PATH_SEPARATORS}
    patterns["."] = r"^\S*[^\s.]\.[^\s.]\S*$"
    shares = {mark: _share(sample, pattern) for mark, pattern in patterns.items()}
    best = max(shares, key=shares.__getitem__)
    return best if shares[best] > least_share else None


def tag_separator(sample: pa.Array) -> str:
    return next((mark for mark in "|;" if _share(sample, re.escape(mark)) > 0.05), ",")


def sample_of(text: pa.Array) -> pa.Array:
    """Values from all over the column, none of them missing."""
    filled = np.flatnonzero(text.is_valid())
    return text.take(filled[:: len(filled) // SAMPLE_SIZE + 1])


def _share(sample: pa.Array, pattern: str) -> float:
    return pc.match_substring_regex(sample, pattern).true_count / max(1, len(sample))
