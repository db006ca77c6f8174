"""Numbers as shops write them: with a currency, thousands marks or a decimal comma."""

import pyarrow as pa
import pyarrow.compute as pc

_CURRENCY = (
    r"(?i:[a-z]{0,2}\p{Sc}|usd|eur|gbp|chf|cad|aud|nzd|jpy|cny|rmb|inr|brl|mxn|sek|nok|dkk|pln|czk"
    r"|huf|ron|rub|uah|try|zar|krw|sgd|hkd|aed|idr|kr|zł|kč|ft|fr|rs|rp|tl|lei|грн|円|元)\.?"
)
_SPACING = "'\u2019" + r"\pZ"  # marks that only ever group thousands
_GROUPED = rf"\d{{1,3}}([.,{_SPACING}]\d{{2,3}})*[.,{_SPACING}]\d{{3}}([.,]\d+)?"
_DIGITS = rf"{_GROUPED}|\d*[.,]?\d+([eE][-+]?\d+)?"
_AMOUNT = rf"^[-+]?({_CURRENCY})?\pZ*[-+]?({_DIGITS})([.,]-*)?\pZ*({_CURRENCY}|%)?$"
# In 1.299 and 1,299, the mark may be either a decimal or a thousands mark.
_AMBIGUOUS = r"^-?[1-9]\d{0,2}[.,]\d{3}$"
_DECIMAL_COMMA = r"^[^,]*,[^.,]*$|^[^,]*\.[^,]*\.[^,]*$"
_DECIMAL_POINT = r"^[^.]*\.[^.,]*$|^[^.]*,[^.]*,[^.]*$"


def is_amount(text: pa.Array) -> pa.Array:
    return pc.match_substring_regex(text, _AMOUNT)


def as_numbers(text: pa.Array) -> tuple[pa.Array, str | None]:
    """The numbers, null where there is none, and a value whose mark had to be guessed.

    >>> as_numbers(pa.array(["1.299,50 €", "1.299", "ask"]))[0].to_pylist()
    [1299.5, 1299.0, None]
    """
    encoded = text.dictionary_encode()  # prices repeat, so each is parsed once
    written = pc.if_else(is_amount(encoded.dictionary), encoded.dictionary, None)
    digits = pc.replace_substring_regex(written, rf"{_CURRENCY}|[%{_SPACING}]", "")
    digits = pc.replace_substring_regex(digits, r"[.,]-*$|^\+", "")
    is_ambiguous = pc.match_substring_regex(digits, _AMBIGUOUS)
    has_comma, has_point = (
        pc.and_not(pc.match_substring_regex(digits, pattern), is_ambiguous)
        for pattern in (_DECIMAL_COMMA, _DECIMAL_POINT)
    )
    guessed = None
    if has_comma.true_count or has_point.true_count or not is_ambiguous.true_count:
        is_comma_decimal = has_comma.true_count > has_point.true_count
    else:  # money does not have three decimals
        guessed = written.filter(is_ambiguous)[0].as_py()
        is_money = pc.match_substring_regex(written, _CURRENCY).true_count > 0
        is_comma_decimal = is_money and "." in guessed
    plain = pc.if_else(
        pc.or_(has_comma, pc.and_(is_ambiguous, is_comma_decimal)),
        pc.replace_substring(pc.replace_substring(digits, ".", ""), ",", "."),
        pc.replace_substring(digits, ",", ""),
    )
    is_sound = pc.match_substring_regex(plain, r"^-?\d*\.?\d+([eE][-+]?\d+)?$")
    numbers = pc.if_else(is_sound, plain, None).cast(pa.float64())
    return pc.if_else(pc.is_finite(numbers), numbers, None).take(encoded.indices), guessed
