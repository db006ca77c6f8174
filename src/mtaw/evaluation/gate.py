"""The checks that an update must pass. Each fails only on evidence that noise cannot explain."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import bdtr

from mtaw.errors import UpdateRefused
from mtaw.evaluation.intervals import Estimate

FALSE_ALARMS = 0.0005  # the chance that a check fails when the true value is at its limit
LEVEL = 1 - 2 * FALSE_ALARMS
USUAL_SHARE = 1 / 4  # new data is faulty if a figure falls below this share of the usual
TOLERATED_LOSS = 0.02  # the allowed relative drop in NDCG@20 on new sessions
TOLERATED_FORGETTING = 0.25  # the same on old sessions, where the old model has an advantage
LEAST_HISTORY_KEPT, LONGEST_PAUSE_DAYS = 0.5, 30
# A log needs this share of the usual moves. Events count in groups of 3, as they are correlated.
FEWEST_MOVES, EVENTS_PER_SESSION = 0.1, 3


class Check(NamedTuple):
    passed: bool
    text: str


class Merge(NamedTuple):
    """What merging a log into the history found. Numbers count events unless noted otherwise."""

    days: int  # the length of the history window
    in_window: int  # the log's events that are not older than the window
    new_events: int
    strays: int  # new events dated far after the rest
    stored: int
    stored_kept: int
    longest_pause: int  # the longest gap between events since the history's end, in days
    has_session_ids: bool
    needs_session_ids: bool


def enforce(checks: list[Check], *, force: bool) -> list[dict[str, Any]]:
    if not force and (failed := [check.text for check in checks if not check.passed]):
        advice = (
            "Mend the log and give it again or, if it is right, add --params update.force:true."
        )
        raise UpdateRefused(
            "\n".join(["The update is refused, and the model in use stays.", *failed, advice])
        )
    return [{"passed": bool(check.passed), "text": check.text} for check in checks]


def check_merge(merge: Merge) -> list[Check]:
    window = f"the window of {merge.days} days (update.history_days)"
    is_emptied = merge.stored_kept < LEAST_HISTORY_KEPT * merge.stored
    return [
        _check(
            merge.in_window > 0 and 2 * merge.strays <= merge.new_events,
            f"Times: {merge.in_window - merge.strays:,} of the log's events lie within {window}.",
            "Most lie far from the history's. Are their dates wrong?",
        ),
        _check(
            not is_emptied or merge.longest_pause <= LONGEST_PAUSE_DAYS,
            f"History: {merge.stored_kept:,} of its {merge.stored:,} events stay within {window}.",
            f"The log follows a pause of {merge.longest_pause:,} days. Is its year wrong?",
        ),
        _check(
            merge.has_session_ids or not merge.needs_session_ids,
            f"Ids: the log has {'' if merge.has_session_ids else 'no '}session ids.",
            "The history has them, so the two cannot be matched.",
        ),
    ]


def check_moves(moves: int, events: int, old_moves: int, old_events: int) -> Check:
    """Check that the log has enough moves. A log with none would pass the other data checks."""
    usual = min(1, old_moves / max(1, old_events))
    chance = bdtr(moves // EVENTS_PER_SESSION, events // EVENTS_PER_SESSION, FEWEST_MOVES * usual)
    return _check(
        chance >= FALSE_ALARMS,
        f"Moves: the {events:,} new events make {moves:,}, where {usual * events:,.0f} is usual.",
        "Are its session ids, items or times broken?",
    )


def check_data(tonight: dict[str, Any], usual: dict[str, Any]) -> list[Check]:
    """Compare the new log's `predictability` figures with the usual ones, from the model's test."""
    known, sessions = tonight["sessions_with_known_items"], tonight["sessions"]
    usual_known = usual["sessions_with_known_items"] / usual["sessions"]
    lead, usual_lead = Estimate(**tonight["lead"]), Estimate(**usual["lead"])
    usual_low = usual_lead.mean - usual_lead.critical_value() * usual_lead.standard_error
    limit = usual_low - (1 - USUAL_SHARE) * abs(usual_low)
    # A few sessions may agree by chance, which would understate the error. So it is at least the
    # error expected of this many sessions whose lead is at the limit.
    variance_ratio = USUAL_SHARE * usual_lead.sessions / max(1, lead.sessions)
    least_error = usual_lead.standard_error * np.sqrt(variance_ratio)
    lead = lead._replace(standard_error=max(lead.standard_error, least_error))
    # A stale model still has a small lead. Let that pass, or the update that fixes it is refused.
    keeps_some_lead = lead.mean >= limit / 2 > 0
    return [
        _check(
            bdtr(known, sessions, USUAL_SHARE * usual_known) >= FALSE_ALARMS,
            f"Known items: {known:,} of the {sessions:,} new sessions ({known / sessions:.0%}) "
            f"have one, where {usual_known:.0%} is usual.",
            "Is it another shop's log?",
        ),
        _check(
            keeps_some_lead or _upper_bound(lead) >= limit,
            f"Patterns: between known items, the model in use leads popular by "
            f"{_points(lead.mean)} in NDCG@20, where {_points(usual_lead.mean)} is usual.",
            "Are its item ids scrambled, or another shop's?",
        ),
    ]


def check_on_new_sessions(
    candidate: np.ndarray, old: np.ndarray, baselines: dict[str, np.ndarray], sessions: np.ndarray
) -> list[Check]:
    """Compare the candidate with the old model and the baselines, by per-example NDCG@20.

    The candidate may trail a baseline, but by no more than the old model already did.
    """
    where = f"{len(candidate):,} held-out new moves"
    floors = {"the model in use": (old, -TOLERATED_LOSS * old.mean())}
    floors |= {name: (of, min(0, (old - of).mean())) for name, of in baselines.items()}
    return [
        _compare(f"On {where}", candidate, name, other, floor, sessions)
        for name, (other, floor) in floors.items()
    ]


def check_on_old_sessions(new: np.ndarray, old: np.ndarray, sessions: np.ndarray) -> Check:
    """Catch a failed training, even when there are too few new sessions to reveal it."""
    floor = -TOLERATED_FORGETTING * old.mean()
    return _compare(f"On {len(new):,} older moves", new, "the model in use", old, floor, sessions)


def _check(passed: bool, finding: str, likely_cause: str) -> Check:
    return Check(passed, finding if passed else f"{finding} {likely_cause}")


def _compare(
    where: str, ours: np.ndarray, name: str, theirs: np.ndarray, floor: float, sessions: np.ndarray
) -> Check:
    lead = Estimate.of_lead(ours - theirs, sessions)
    figures = f"NDCG@20 {100 * ours.mean():.2f}, and {name} {100 * theirs.mean():.2f}"
    return Check(_upper_bound(lead) >= floor, f"{where}, the new model has {figures}.")


def _upper_bound(estimate: Estimate) -> float:
    return estimate.mean + estimate.critical_value(LEVEL) * estimate.standard_error


def _points(share: float) -> str:
    return f"{100 * share:+.1f}"
