"""Parse times in any supported format into nanoseconds since 1970."""

import re
from contextlib import suppress
from typing import NamedTuple

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from mtaw.data.engines.engine import literal
from mtaw.data.reading.batch_sql import evaluate
from mtaw.data.reading.columns import Roles
from mtaw.data.reading.rows import bytes_of
from mtaw.data.units import DAY, SECOND
from mtaw.errors import UserError

SAMPLED_TIMES = 2000
# For each format: the nanoseconds in one unit, and its value at the start of 1970.
NUMBER_FORMATS = {
    "seconds": (SECOND, 0),
    "milliseconds": (10**6, 0),
    "spreadsheet_days": (DAY, 25_569),
    "dotnet_ticks": (100, 621_355_968_000_000_000),
}

_CLOCKS = ["", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p"]
_WEEKDAY = r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)\w*,? +)?"
# Matches the end of a time of day, and then a UTC offset: its sign, hours and minutes.
_ZONE = r"(:\d\d(?:[.,]\d+)?(?: ?[AP]M)?) *(?:UTC|GMT|Z)?(?:([+-])(\d\d?):?(\d\d)?)?$"
_MONTH_AND_DAY = r"(0?[1-9]|1[012])(0[1-9]|[12]\d|3[01])"
_MONTH, _DAY, _HOUR = "(0[1-9]|1[012])", r"(0[1-9]|[12]\d|3[01])", r"([01]\d|2[0-3])"
# Digit patterns that are probably dates: as epoch times they would be before 1991 or after 2030.
_DATES_IN_DIGITS = {
    r"^[34]\d{4}([.,]\d+)?$": "spreadsheet_days",
    r"^6[34]\d{16}$": "dotnet_ticks",
    rf"^(19|20)\d\d{_MONTH}{_DAY}{_HOUR}$": "%Y%m%d%H",
    rf"^[12]\d{_MONTH}{_DAY}$": "%y%m%d",
    rf"^2\d{_MONTH}{_DAY}{_HOUR}[0-5]\d$": "%y%m%d%H%M",
    rf"^[12]\d{_MONTH}{_DAY}{_HOUR}[0-5]\d[0-5]\d$": "%y%m%d%H%M%S",
    rf"^[0-3]?\d{_MONTH}20[0-3]\d$": "%d%m%Y",
    rf"^[01]?\d{_DAY}20[0-3]\d$": "%m%d%Y",
}


class Spelling(NamedTuple):
    looks_like: str  # a regular expression
    sql: str  # parses the text column `time`, and gives NULL on failure


def _nanoseconds(timestamp: str) -> str:
    """SQL for a timestamp in nanoseconds. It is NULL outside 1678 to 2261, the range of 64 bits."""
    return f"try(1000 * epoch_us({timestamp}))"


def _by_dates(*dates: str) -> str:
    """SQL that parses these date formats, with any punctuation and an optional time and zone."""
    formats = ", ".join(literal(date + clock) for date in dates for clock in _CLOCKS)
    text = rf"regexp_replace(regexp_replace(time, '{_ZONE}', '\1'), '(:\d\d),', '\1.')"
    parts = rf"^{_WEEKDAY}(\w+)[-./ ]+(\w+)[-./, ]+(\d+)[,T:]? *"
    text = rf"regexp_replace({text}, '{parts}', '\1 \2 \3 ')"
    # %z is avoided: given a list of formats, DuckDB carries one row's zone over to later rows.
    sign, hours, minutes = (f"regexp_extract(time, '{_ZONE}', {group})" for group in (2, 3, 4))
    offset = f"({sign} || '1')::INT * (60 * ('0' || {hours})::INT + ('0' || {minutes})::INT)"
    return _nanoseconds(f"try_strptime(trim({text}), [{formats}]) - to_minutes({offset})")


def _numbers(unit: int | None = None, value_in_1970: int = 0) -> list[Spelling]:
    def in_nanoseconds(whole: str, fraction: str) -> str:
        # Since 1973, an epoch time has up to 11 digits in seconds, and 3 more in each finer unit.
        size = unit or (
            f"CASE WHEN strlen({whole}) <= 11 THEN {SECOND} WHEN strlen({whole}) <= 14 THEN 1000000"
            f" WHEN strlen({whole}) <= 17 THEN 1000 ELSE 1 END"
        )
        return f"try(({whole}::BIGINT - {value_in_1970}) * {size} + ({fraction} * {size})::BIGINT)"

    def with_fraction(text: str) -> str:
        fraction = f"('0.' || split_part({text}, '.', 2))::DOUBLE"
        return in_nanoseconds(f"split_part({text}, '.', 1)", fraction)

    return [
        Spelling(r"^\d+$", in_nanoseconds("time", "0")),
        Spelling(r"^\d+[.,]\d+$", with_fraction("replace(time, ',', '.')")),
        # At least 8 digits are required, because a time with fewer was rounded by a spreadsheet.
        Spelling(r"^\d\.\d{7,}[eE]\+?\d+$", with_fraction("(time::DECIMAL(28, 9)::VARCHAR)")),
    ]


_YEAR_FIRST = r"^\d{4}[-/. ]"  # DuckDB's cast would take 01/02/03 for the year 1
_PAST_MICROSECONDS = r"rpad(regexp_extract(time, '[.,]\d{6}(\d{1,3})', 1), 3, '0')::INT"
_ISO = _nanoseconds("TRY_CAST(time AS TIMESTAMPTZ)")
_NAMED_MONTHS = [f"{d} {y}" for y in ("%y", "%Y") for d in ("%d %b", "%d %B", "%b %d", "%B %d")]
_USUAL_SPELLINGS = [
    *_numbers(),
    Spelling(_YEAR_FIRST, f"{_ISO} + if(strlen(time) > 26, {_PAST_MICROSECONDS}, 0)"),
    Spelling(_YEAR_FIRST, _by_dates("%Y %m %d")),
    Spelling(r"[a-zA-Z]{3}.*\d", _by_dates(*_NAMED_MONTHS)),
]
_DAY_AND_MONTH = rf"^{_WEEKDAY}\d\d?[-/. ]+\d\d?[-/. ]+\d"
_DOUBTFUL_SPELLINGS = {
    "day_first": [Spelling(_DAY_AND_MONTH, _by_dates("%d %m %y", "%d %m %Y"))],
    "month_first": [Spelling(_DAY_AND_MONTH, _by_dates("%m %d %y", "%m %d %Y"))],
}


class TimeReader:
    """Parses one file's times. The first batch decides how numeric times are interpreted."""

    def __init__(self, time_format: str | None) -> None:
        self._format = time_format
        self._spellings: list[Spelling] = []

    def read(self, column: pa.Array, *, has_sessions: bool) -> dict[str, pa.Array]:
        """Parse into `time` or, for dates like 01/02/24, into `day_first` and `month_first`."""
        nothing = pa.nulls(len(column), pa.int64())
        doubtful = dict.fromkeys(_DOUBTFUL_SPELLINGS, nothing)
        if pa.types.is_timestamp(column.type):
            in_utc = column.cast(pa.timestamp(column.type.unit))  # Arrow stores UTC anyway
            sql = "epoch_ns(time)" if column.type.unit == "ns" else _nanoseconds("time")
            return {"time": evaluate(sql, {"time": in_utc})} | doubtful
        if (bytes_of(column) > 127).any():  # such as the narrow space before AM
            column = pc.replace_substring_regex(column, r"\p{Zs}", " ")
        if not self._spellings and (texts := column.drop_null()):
            sample = texts[:: len(texts) // SAMPLED_TIMES + 1].to_pylist()
            self._spellings = _choose_spellings(sample, self._format, has_sessions)
        if not self._format and (clean := _read_clean_iso(column)) is not None:
            return {"time": clean} | doubtful
        times = _read(column, self._spellings)
        if times.null_count and not self._format:
            unread = pc.if_else(times.is_null(), column, None)
            doubtful = {name: _read(unread, ways) for name, ways in _DOUBTFUL_SPELLINGS.items()}
        return {"time": times} | doubtful


def with_dates(times: pa.Array, dates: pa.Array, roles: Roles, time_format: str | None) -> pa.Array:
    """Prepend the date column to the times that hold only a time of day."""
    if not pa.types.is_string(times.type):
        return times
    is_clock = pc.match_substring_regex(times, r"^\d\d?:\d\d")
    is_small = pc.match_substring_regex(times, r"^\d{1,8}([.,]\d+)?$")
    if 2 * is_small.true_count > len(times) - times.null_count:
        if not time_format:
            time, date = roles["time"], roles["date"]
            raise UserError(
                f"The column {time!r} holds numbers such as {times.filter(is_small)[0].as_py()}, "
                f"beside the dates in {date!r}. If they are a clock, give data.time_format for "
                f"both, as in '%Y%m%d %H%M%S'. If they are not, set data.columns.time to {date}."
            )
        if " %H%M" in time_format:
            is_clock, times = is_small, pc.utf8_lpad(times, 6 if "%S" in time_format else 4, "0")
    return pc.if_else(is_clock, pc.binary_join_element_wise(dates, times, " "), times)


def _read_clean_iso(texts: pa.Array) -> pa.Array | None:
    """Try Arrow's much faster ISO parser. It returns None unless the whole batch parses."""
    for kind in (pa.timestamp("ns", "UTC"), pa.timestamp("ns")):
        with suppress(pa.ArrowInvalid):
            texts[:1].cast(kind)  # try one row first, as a failing batch is slow
            return texts.cast(kind).cast(pa.int64())
    return None


def _read(texts: pa.Array, spellings: list[Spelling]) -> pa.Array:
    times = pa.nulls(len(texts), pa.int64())
    for spelling in spellings:
        fits = pc.match_substring_regex(texts, spelling.looks_like).fill_null(False)
        if fits.true_count:  # skip the query if possible, as even planning it is slow
            found = evaluate(spelling.sql, {"time": texts.filter(fits)})
            times = pc.replace_with_mask(times, fits, found)
            if times.null_count == texts.null_count == 0:
                break
            texts = pc.if_else(times.is_null(), texts, None)
    return times


def _choose_spellings(sample: list[str], given: str | None, has_sessions: bool) -> list[Spelling]:
    if not given and _share(sample, r"^\d\d-\d\d-\d\d\b") > 0.5:
        raise UserError(
            f"In times such as {sample[0]!r}, the year could be first or last. "
            "Set data.time_format, for example to '%y-%m-%d %H:%M:%S'."
        )
    time_format = given or _format_of_numbers(sample, has_sessions)
    if not time_format:  # the most frequent first, as it is tried on every row
        return sorted(_USUAL_SPELLINGS, key=lambda usual: -_share(sample, usual.looks_like))
    if time_format in NUMBER_FORMATS:
        return _numbers(*NUMBER_FORMATS[time_format])
    text = "time"
    if re.search("%-?m", time_format) and not re.search("%-?[Yy]", time_format):
        text, time_format = "'2000 ' || time", f"%Y {time_format}"  # a year with a 29 February
        if time_format.endswith(" %m%d"):
            text = "'2000 ' || lpad(time, greatest(4, strlen(time))::INT, '0')"
    spelling = Spelling("", _nanoseconds(f"try_strptime({text}, {literal(time_format)})"))
    try:
        evaluate(spelling.sql, {"time": pa.array(sample)})
    except duckdb.Error as error:
        raise UserError(f"data.time_format: {str(error).splitlines()[0]}") from error
    return [spelling]


def _format_of_numbers(sample: list[str], has_sessions: bool) -> str | None:
    """The format of numbers that are dates, not epoch times."""
    if _share(sample, r"^[\d.,]+$") <= 0.5:
        return None
    sample = [time for time in sample if re.fullmatch(r"[\d.,]+", time)]
    date = r"^(19|20)\d\d(0[1-9]|1[012])[0-3]\d"
    for clock_digits, pattern in [(0, "%Y%m%d"), (4, "%Y%m%d%H%M"), (6, "%Y%m%d%H%M%S")]:
        if _share(sample, rf"{date}\d{{{clock_digits}}}$") > 0.5:
            return pattern
    could_be = None
    if _share(sample, f"^{_MONTH_AND_DAY}$") > 0.98:
        months = {time[:-2] for time in sample}
        # A leading zero rules out seconds. But mmdd would sort wrongly across New Year.
        if any(month.startswith("0") for month in months) and not {"01", "12"} <= months:
            return "%m%d"
        # Read as seconds, mmdd still sorts correctly. It only misleads when gaps define sessions.
        could_be = None if has_sessions else "%m%d"
    else:
        fitting = (name for form, name in _DATES_IN_DIGITS.items() if _share(sample, form) > 0.98)
        could_be = next(fitting, None)
    if could_be:
        raise UserError(
            f"Times such as {sample[0]!r} could be seconds or dates. "
            f"Set data.time_format to seconds or to {could_be}."
        )
    return None


def _share(sample: list[str], pattern: str) -> float:
    return pc.match_substring_regex(pa.array(sample), pattern).true_count / len(sample)
