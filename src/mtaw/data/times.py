"""Turn a column of times, however they are spelt, into UTC timestamps."""

import duckdb

from mtaw.data.engine import Table, first_row, literal, query
from mtaw.errors import UserError

SAMPLED_ROWS = 10_000
# An epoch time of the years 1973 to 5138 is below this many seconds and above this many ms.
EPOCH_UNIT_LIMIT = 1e11
# The microseconds in one unit, and the number that stands for the start of 1970.
NUMBER_FORMATS = {"seconds": ("1000000", 0), "spreadsheet_days": ("86400000000", 25_569)}

_CLOCKS = ["", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p"]
_NUMBER = r"regexp_full_match(time, '\d+([.,]\d+)?')"


def _by_formats(*dates: str) -> str:
    """SQL that reads any of these dates, with any punctuation and any usual clock after it."""
    formats = [literal(date + clock) for date in dates for clock in _CLOCKS]
    spaced = r"regexp_replace(time, '^(\w+)[-./ ]+(\w+)[-./, ]+(\d+)[,T]? *', '\1 \2 \3 ')"
    return f"try_strptime(trim({spaced}), [{', '.join(formats)}])"


# DuckDB's cast would take 01/02/03 for the year 1, and the word "epoch" for 1970.
_ISO = r"""if(regexp_matches(time, '^\d{4}[-/]'),
              coalesce(TRY_CAST(time AS TIMESTAMPTZ),
                       try_strptime(time, '%Y-%m-%dT%H:%M%z'))::TIMESTAMP, NULL)"""
_YEAR_FIRST = rf"if(regexp_matches(time, '^\d{{4}}\D'), {_by_formats('%Y %m %d')}, NULL)"
_MONTH_NAMED = _by_formats(
    *(f"{date} {year}" for year in ("%y", "%Y") for date in ("%d %b", "%d %B", "%b %d", "%B %d"))
)
_UNAMBIGUOUS = f"coalesce({_ISO}, {_YEAR_FIRST}, {_MONTH_NAMED})"
_DAY_FIRST = _by_formats("%d %m %y", "%d %m %Y")
_MONTH_FIRST = _by_formats("%m %d %y", "%m %d %Y")


def timestamp_sql(rows: Table, time_format: str | None) -> str:
    """SQL that reads the text column `time` of `rows`, giving NULL where it cannot."""
    sample = query(f"FROM rows WHERE time NOT NULL LIMIT {SAMPLED_ROWS}", rows=rows)
    if time_format in NUMBER_FORMATS:
        return _from_number(*NUMBER_FORMATS[time_format])
    if time_format:
        return _by_user_format(sample, time_format)
    numeric, digits_only_dates, typical = first_row(
        f"""SELECT avg({_NUMBER}::INT) >= 0.5,
                   avg(regexp_full_match(time, '(19|20)\\d{{6}}(\\d{{6}})?')::INT) > 0.5,
                   median(TRY_CAST(replace(time, ',', '.') AS DOUBLE)) FROM sample""",
        sample=sample,
    )
    if digits_only_dates:
        return "try_strptime(time, ['%Y%m%d', '%Y%m%d%H%M%S'])"
    if numeric:
        _refuse_dates_that_look_like_seconds(sample)
        thousands = sum(typical >= EPOCH_UNIT_LIMIT * 1000**power for power in range(3))
        return _from_number(["1000000", "1000", "1", "0.001"][thousands], 0)
    return f"coalesce({_UNAMBIGUOUS}, {_day_or_month_first(rows)})"


def _by_user_format(sample: Table, time_format: str) -> str:
    sql = f"try_strptime(time, {literal(time_format)})::TIMESTAMP"
    try:
        query(f"SELECT {sql} FROM sample", sample=sample).fetchall()
    except duckdb.Error as error:
        raise UserError(f"data.time_format: {str(error).splitlines()[0]}") from error
    return sql


def _from_number(microseconds_per_unit: str, value_in_1970: int) -> str:
    units = f"(replace(time, ',', '.')::DECIMAL(30, 9) - {value_in_1970})"
    timestamp = f"try(make_timestamp(({units} * {microseconds_per_unit})::BIGINT))"
    return f"if({_NUMBER}, {timestamp}, NULL)"


def _refuse_dates_that_look_like_seconds(sample: Table) -> None:
    example, needs_gaps, month_and_day, spreadsheet_days = first_row(
        r"""SELECT min(time), bool_or(session IS NULL),
                   bool_and(regexp_full_match(time, '(0?[1-9]|1[012])(0[1-9]|[12]\d|3[01])')),
                   bool_and(regexp_full_match(time, '[34]\d{4}([.,]\d+)?')) FROM sample""",
        sample=sample,
    )
    # Read as seconds, mmdd still sorts rightly: it misleads only where pauses end the sessions.
    if spreadsheet_days or (month_and_day and needs_gaps):
        raise UserError(
            f"Times such as {example!r} could be seconds or dates. Set data.time_format to "
            f"seconds or to {'%m%d' if month_and_day else 'spreadsheet_days'}."
        )


def _day_or_month_first(rows: Table) -> str:
    readings = query(
        rf"""SELECT time, {_DAY_FIRST} AS by_day, {_MONTH_FIRST} AS by_month
             FROM (SELECT DISTINCT time FROM rows WHERE regexp_matches(time, '^\d\d?\D\d'))""",
        rows=rows,
    )
    only_by_day, only_by_month, either = first_row(
        """SELECT min(time) FILTER (by_day NOT NULL AND by_month IS NULL),
                  min(time) FILTER (by_month NOT NULL AND by_day IS NULL),
                  min(time) FILTER (by_day <> by_month) FROM readings""",
        readings=readings,
    )
    if only_by_day and only_by_month:
        raise UserError(
            f"The log's times put the day first ({only_by_day!r}) and also the month first "
            f"({only_by_month!r}). Write them all one way."
        )
    if either and not (only_by_day or only_by_month):
        raise UserError(
            f"Day and month cannot be told apart in times such as {either!r}. "
            "Set data.time_format, for example to '%d/%m/%Y %H:%M:%S' or '%m/%d/%Y %H:%M:%S'."
        )
    return _MONTH_FIRST if only_by_month else _DAY_FIRST
