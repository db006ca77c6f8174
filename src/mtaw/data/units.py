"""Times are whole nanoseconds since 1970 in UTC, so that no engine or time zone can change them."""

from datetime import datetime, timedelta

SECOND = 10**9
DAY = 86_400 * SECOND


def format_time(time: int) -> str:
    """
    >>> format_time(1_700_000_000 * SECOND)
    '2023-11-14 22:13:20 UTC'
    """
    return f"{datetime(1970, 1, 1) + timedelta(microseconds=time // 1000)} UTC"


def format_date(time: int) -> str:
    return format_time(time)[:10]
