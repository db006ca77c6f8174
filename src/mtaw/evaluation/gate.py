"""The checks that an update must pass. Each fails only on evidence that noise cannot explain."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import bdtr

from mtaw.errors import UpdateRefused
from mtaw.evaluation.intervals import Estimate

FALSE_ALARMS = 0.0005  # of a check, for a night that lies just at its limit
LEVEL = 1 - 2 * FALSE_ALARMS
USUAL_SHARE = 1 / 4  # of a usual figure, below which new data is taken for faulty
TOLERATED_LOSS = 0.02  # of the old model's figure, on new sessions
TOLERATED_FORGETTING = 0.25  # the same on old sessions, which favour the model that last saw them
LEAST_HISTORY_KEPT, LONGEST_PAUSE_DAYS = 0.5, 30
FEWEST_MOVES, EVENTS_PER_SESSION = 0.1, 3  # of the usual moves; events that stand or fall together


class Check(NamedTuple):
    passed: bool
    text: str


class Merge(NamedTuple):
    """Counts of events, unless the name says otherwise."""

    days: int  # of the window
    in_window: int  # of the log
    new_events: int
    strays: int  # among the new
    stored: int
    stored_kept: int
    longest_pause: int  # in days, since the history's end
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
    """The other checks of the data look at moves alone, so a log with none would pass them."""
    usual = min(1, old_moves / max(1, old_events))
    chance = bdtr(moves // EVENTS_PER_SESSION, events // EVENTS_PER_SESSION, FEWEST_MOVES * usual)
    return _check(
        chance >= FALSE_ALARMS,
        f"Moves: the {events:,} new events make {moves:,}, where {usual * events:,.0f} is usual.",
        "Are its session ids, items or times broken?",
    )


def check_data(tonight: dict[str, Any], usual: dict[str, Any]) -> list[Check]:
    """Both are what `predictability` gives."""
    known, sessions = tonight["sessions_with_known_items"], tonight["sessions"]
    usual_known = usual["sessions_with_known_items"] / usual["sessions"]
    lead, usual_lead = Estimate(**tonight["lead"]), Estimate(**usual["lead"])
    surely = usual_lead.mean - usual_lead.critical_value() * usual_lead.standard_error
    limit = surely - (1 - USUAL_SHARE) * abs(surely)
    # A few sessions may agree by chance, so their spread counts as no less than that at the limit.
    variance_ratio = USUAL_SHARE * usual_lead.sessions / max(1, lead.sessions)
    least_error = usual_lead.standard_error * np.sqrt(variance_ratio)
    lead = lead._replace(standard_error=max(lead.standard_error, least_error))
    # A stale model keeps a little of its lead, and must not be locked out of its own cure.
    keeps_some_lead = lead.mean >= limit / 2 > 0
    return [
        _check(
            bdtr(known, sessions, USUAL_SHARE * usual_known) >= FALSE_ALARMS,
            f"Known items: {known:,} of the {sessions:,} new sessions ({known / sessions:.0%}) "
            f"have one, where {usual_known:.0%} is usual.",
            "Is it another shop's log?",
        ),
        _check(
            keeps_some_lead or _at_most(lead) >= limit,
            f"Patterns: between known items, the model in use leads popular by "
            f"{_points(lead.mean)} in NDCG@20, where {_points(usual_lead.mean)} is usual.",
            "Are its item ids scrambled, or another shop's?",
        ),
    ]


def check_on_new_sessions(
    candidate: np.ndarray, old: np.ndarray, baselines: dict[str, np.ndarray], sessions: np.ndarray
) -> list[Check]:
    """From each model's NDCG@20 for each held-out example.

    A baseline that the old model already trailed does not block a model that trails it no further.
    """
    where = f"{len(candidate):,} held-out new moves"
    floors = {"the model in use": (old, -TOLERATED_LOSS * old.mean())}
    floors |= {name: (of, min(0, (old - of).mean())) for name, of in baselines.items()}
    return [
        _compare(f"On {where}", candidate, name, other, floor, sessions)
        for name, (other, floor) in floors.items()
    ]


def check_on_old_sessions(new: np.ndarray, old: np.ndarray, sessions: np.ndarray) -> Check:
    """It catches a training gone wrong, even on a night that is too small to show it."""
    floor = -TOLERATED_FORGETTING * old.mean()
    return _compare(f"On {len(new):,} older moves", new, "the model in use", old, floor, sessions)


def _check(passed: bool, finding: str, likely_cause: str) -> Check:
    return Check(passed, finding if passed else f"{finding} {likely_cause}")


def _compare(
    where: str, ours: np.ndarray, name: str, theirs: np.ndarray, floor: float, sessions: np.ndarray
) -> Check:
    lead = Estimate.of_lead(ours - theirs, sessions)
    figures = f"NDCG@20 {100 * ours.mean():.2f}, and {name} {100 * theirs.mean():.2f}"
    return Check(_at_most(lead) >= floor, f"{where}, the new model has {figures}.")


def _at_most(estimate: Estimate) -> float:
    return estimate.mean + estimate.critical_value(LEVEL) * estimate.standard_error


def _points(share: float) -> str:
    return f"{100 * share:+.1f}"
