"""Lists that were written into a cell as text, by JSON, pandas, NumPy, DuckDB or PostgreSQL."""

import pyarrow as pa
import pyarrow.compute as pc

from mtaw.data.engines.engine import literal
from mtaw.data.reading.batch_sql import evaluate
from mtaw.data.reading.rows import bytes_of
from mtaw.errors import UserError

_QUOTED = r""""(?:[^"\\]|\\.)*"|'[^']*'"""
_PLAIN = rf"-?\d[\w.:+-]*|{_QUOTED}|null|None|nan"
_BRACKETED = r"(?s)^(\[.*\]|\{.*\}|\(.*,.*\))$"
# An id may be in brackets too, so a column counts as lists only if some cell is clearly a list.
_SURELY_A_LIST = (
    rf"^\[\s*(({_PLAIN})[,\s]*)*\]$"
    r"|^\[[^\[\]]*,[^\[\]]*\]$"
    rf"|^[({{](({_PLAIN}),\s*)+({_PLAIN})?[)}}]$"
)
_SPACED_NUMBERS = r"[\d.\sna]*"
_CONSTRUCTOR = r"(?:np\.\w+|Timestamp|Decimal)\(([^,()]*)[^()]*\)"  # such as np.int64(11)
_NOT_IDS = r"^\[\s*\{|[\s,]\.\.\.[\s,].*\]$"


def as_lists(column: pa.ChunkedArray, name: str) -> pa.Array | pa.ChunkedArray:
    """Parse a text column into lists if some cells are lists. Return other columns unchanged."""
    if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
        return column
    if not any(_may_have_brackets(chunk) for chunk in column.chunks):
        # SQL's STRING_AGG writes no brackets, so the only hint is a column name such as item_ids.
        return pc.split_pattern_regex(column, "[,;|]") if name.lower().endswith("ids") else column
    if len(unusable := column.filter(pc.match_substring_regex(column, f"(?s){_NOT_IDS}"))):
        raise UserError(
            f"The column {name!r} holds objects, or a shortened list, as text: "
            f"{unusable[0].as_py()[:60]!r}. Export it as JSON or Parquet, or with one item a row."
        )
    text = pc.replace_substring_regex(column, _CONSTRUCTOR, r"\1")
    if not pc.any(pc.match_substring_regex(text, _SURELY_A_LIST)).as_py():
        return column
    inside = "text[2:-2]"
    # NumPy puts no commas between numbers.
    is_spaced = f"regexp_full_match({inside}, {literal(_SPACED_NUMBERS)})"
    elements = " ".join(
        f"WHEN {condition} THEN regexp_extract_all({inside}, {literal(element)})"
        for condition, element in [(is_spaced, r"\S+"), ("true", rf"{_QUOTED}|[^,\s][^,]*")]
    )
    unquoted = "if(e[1] = '\"' AND json_valid(e), e::JSON->>'$', trim(e, '''\"'))"
    lists = f"list_transform(CASE {elements} END, lambda e: {unquoted})"
    is_list = f"regexp_matches(text, '{_BRACKETED}')"
    return evaluate(
        f"CASE WHEN {is_list} THEN {lists} WHEN text <> '' THEN [text] END", {"text": text}
    )


def _may_have_brackets(texts: pa.Array) -> bool:
    marks = bytes_of(texts)
    # OR-ing with 32 turns "[" into "{", so one comparison finds both.
    return bool((((marks | 32) == ord("{")) | (marks == ord("("))).any())
