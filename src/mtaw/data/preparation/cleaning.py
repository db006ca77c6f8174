"""Drop stray times and duplicates, which can only be recognised by looking at the whole log."""

from itertools import accumulate

from mtaw.data.account import Account
from mtaw.data.config import SessionsConfig
from mtaw.data.table import Table
from mtaw.data.units import DAY, SECOND, format_date
from mtaw.errors import UserError

# Events are strays if the gap between them and the main period is longer than this...
ALWAYS_STRAY_DAYS = 5 * 365
# ...or if they are few, and the gap is longer than both this and the main period itself.
SOMETIMES_STRAY_DAYS, FEW_EVENTS = 30, 0.01
MAX_STRAY_SHARE, ALWAYS_TOLERATED_STRAYS = 0.1, 5
# A log's times count as having seconds if more than this share of them are not whole minutes.
SHARE_WITH_SECONDS = 0.1


def clean_events(events: Table, config: SessionsConfig, account: Account) -> Table:
    if config.stray_times == "drop":
        events = _drop_stray_times(events, account)
    # A model folder's history has no `content`, because its duplicates were handled earlier.
    return handle_duplicates(events, config, account) if "content" in events.columns else events


def has_seconds(events: Table) -> bool:
    count, off_the_minute = Table(
        f"SELECT count(*), count_if(time % {60 * SECOND} <> 0) FROM {events}"
    ).first_row()
    return off_the_minute > SHARE_WITH_SECONDS * count


def events_by_day(events: Table) -> dict[int, int]:
    days = f"SELECT CAST(floor(time / {DAY}) AS BIGINT), count(*) FROM {events} GROUP BY 1"
    return dict(sorted(Table(days).rows()))


def _drop_stray_times(events: Table, account: Account) -> Table:
    counts = events_by_day(events)
    first, last = main_period(counts)
    if (first, last) == (min(counts), max(counts)):
        return events
    period = f"{format_date(first * DAY)} to {format_date(last * DAY)}"
    total, before = sum(counts.values()), account.left
    events = account.keep(
        events,
        f"time / {DAY} BETWEEN {first - 1} AND {last + 2}",
        removes=f"stray times, far outside {period} (sessions.stray_times)",
    )
    strays = before - account.left
    if strays > max(ALWAYS_TOLERATED_STRAYS, MAX_STRAY_SHARE * total):
        farthest = max(min(counts), max(counts), key=lambda day: abs(day - first))
        raise UserError(
            f"{strays:,} of the log's {total:,} events are years away from the others ({period}), "
            f"as far as {format_date(farthest * DAY)}. Mend their times or, if they are "
            "right, set sessions.stray_times to keep."
        )
    return events


def main_period(counts: dict[int, int]) -> tuple[int, int]:
    """The first and last day of the log without its strays, from the sorted daily event counts.

    >>> main_period({0: 1, 19_000: 500, 19_006: 500, 19_100: 1})
    (19000, 19006)
    """
    days, total = list(counts), sum(counts.values())
    below = [0, *accumulate(counts.values())]  # the events before each day
    first = last = next(index for index in range(len(days)) if 2 * below[index + 1] >= total)

    def belongs(gap: int, beyond: int) -> bool:
        is_far = gap > max(SOMETIMES_STRAY_DAYS, days[last] - days[first])
        return gap <= ALWAYS_STRAY_DAYS and not (is_far and beyond <= FEW_EVENTS * total)

    while True:
        if first > 0 and belongs(days[first] - days[first - 1], below[first]):
            first -= 1
        elif last + 1 < len(days) and belongs(days[last + 1] - days[last], total - below[last + 1]):
            last += 1
        else:
            return days[first], days[last]


def handle_duplicates(events: Table, config: SessionsConfig, account: Account) -> Table:
    repeated = Table(f"SELECT content FROM {events} GROUP BY content HAVING count(*) > 1")
    # The hash finds candidates cheaply. Comparing the fields too guards against hash collisions.
    same = "content, session, visitor, item, time"
    numbered = Table(
        f"""SELECT row, row_number() OVER (PARTITION BY {same} ORDER BY row) AS copy
            FROM {events} SEMI JOIN {repeated.materialize()} USING (content)"""
    )
    copies = Table(f"SELECT row FROM {numbered} WHERE copy > 1").materialize()
    if config.duplicates == "keep":
        kept_because = "as sessions.duplicates says"
    elif config.duplicates == "auto" and config.recipe == "published":
        kept_because = "as in the published recipe"
    elif config.duplicates == "auto" and not has_seconds(events):
        kept_because = "because the times have no seconds"
    elif account.remove("exact duplicates of earlier rows (sessions.duplicates)", copies):
        return Table(f"SELECT * FROM {events} ANTI JOIN {copies} USING (row)")
    else:
        return events
    if count := len(copies):
        account.note(f"{count:,} exact duplicate rows count as real repeats, {kept_because}.")
    return events
