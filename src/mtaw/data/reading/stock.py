"""Find the column that says whether a product can be bought."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from mtaw.data.account import Account
from mtaw.data.catalogue import IN_STOCK
from mtaw.data.reading.amounts import as_numbers
from mtaw.data.reading.columns import plain_name
from mtaw.errors import UserError

_SOLD_OUT = "(is)?(outofstock|soldout|unavailable)"
# Patterns for plain names, in order of preference.
_NAMES = [
    "(is)?instock",
    "(is)?available(forsale)?|availability|(stock|inventory)status",
    _SOLD_OUT,
    "stock(quantity|qty|level|count)?|(quantity|qty|units)instock",
]
_YES = (
    "true|t|yes|y|ja|oui|si|sí|wahr|vrai|x|instock|available|lowstock|limitedavailability"
    "|onlineonly|preorder|presale|(on)?backorder"
)
_NO = (
    "false|f|no|n|nein|nee|non|falsch|faux|outofstock|oos|notinstock|nostock|soldout|unavailable"
    "|notavailable|discontinued"
)


def with_in_stock(columns: dict[str, pa.Array], account: Account) -> dict[str, pa.Array]:
    """Add the boolean `in_stock`, if a column of text says it in words or as a count."""
    for name in (n for usual in _NAMES for n in columns if re.fullmatch(usual, plain_name(n))):
        text = columns[name]
        flags = _as_flags(text)
        unclear = text.filter(flags.is_null()).drop_null()
        examples = [value[:40] for value in pc.unique(unclear)[:3].to_pylist()]
        is_its_own = plain_name(name) == plain_name(IN_STOCK)
        if len(unclear) > len(text) - flags.null_count:
            if is_its_own:
                raise UserError(f"The column {name!r} holds {examples}. Write true or false there.")
            account.note(f"{name!r} is not taken for availability, as it holds {examples}.")
        elif flags.null_count < len(flags) or is_its_own:
            flags = pc.invert(flags) if re.fullmatch(_SOLD_OUT, plain_name(name)) else flags
            account.note(f"Products that are out of stock, by {name!r}: {flags.false_count:,}.")
            if len(unclear):
                account.note(f"{len(unclear):,} count as in stock, although it holds {examples}.")
            others = {n: column for n, column in columns.items() if n != name or not is_its_own}
            return others | {IN_STOCK: flags}
    return columns


def _as_flags(text: pa.Array) -> pa.Array:
    encoded = text.dictionary_encode()
    words = pc.utf8_lower(encoded.dictionary)
    words = pc.replace_substring_regex(words, r"^https?://schema\.org/|[\s_!.-]", "")
    is_yes, is_no = (pc.match_substring_regex(words, f"^({p})$") for p in (_YES, _NO))
    is_positive = pc.greater(as_numbers(encoded.dictionary)[0], 0)
    return pc.if_else(pc.or_(is_yes, is_no), is_yes, is_positive).take(encoded.indices)
