"""The pickles in which SR-GNN, GCE-GNN and S²-DHCN publish their splits."""

import pickle
from pathlib import Path
from typing import Any, NoReturn

from mtaw.errors import UserError

TEST_FILE = "test.txt"
TRAINING_EXAMPLES_FILE = "train.txt"
TRAINING_SESSIONS_FILE = "all_train_seq.txt"

# A session's items, and the position of its first target. All later clicks are targets too.
Session = tuple[list[int], int]


def read_sessions(training_file: Path, test_file: Path) -> tuple[list[Session], list[Session]]:
    test = _read_examples(test_file)
    if training_file.name == TRAINING_SESSIONS_FILE:
        training = _read_sessions(training_file, min(first_target for _, first_target in test))
    else:
        training = _read_examples(training_file)
    return training, test


def _read_sessions(path: Path, shortest_test_prefix: int) -> list[Session]:
    sessions = _unpickle(path)
    if not _is_list_of_sessions(sessions):
        raise UserError(f"{path} should hold a list of sessions, each a list of integer item ids.")
    # The file omits the minimum prefix length (2 for RetailRocket), so infer it from the lengths.
    first_target = max(1, min(shortest_test_prefix, min(map(len, sessions)) - 1))
    return [(session, first_target) for session in sessions]


def _read_examples(path: Path) -> list[Session]:
    """Rebuild each session from its consecutive, ever shorter prefixes, keeping every example."""
    match _unpickle(path):
        case [prefixes, targets] if (
            _is_list_of_sessions(prefixes) and _is_ids(targets) and len(prefixes) == len(targets)
        ):
            sessions: list[Session] = []
            previous = None
            for prefix, target in zip(prefixes, targets, strict=True):
                items = [*prefix, target]
                if items == previous:
                    items, _ = sessions.pop()
                sessions.append((items, len(prefix)))
                previous = list(prefix)
            return sessions
    raise UserError(
        f"{path} should hold (prefixes, targets): non-empty lists of integer item ids, "
        "and one target for each."
    )


def _is_ids(value: object) -> bool:
    return (
        isinstance(value, list | tuple)
        and len(value) > 0
        and all(type(item) is int and abs(item) < 2**63 for item in value)
    )


def _is_list_of_sessions(value: object) -> bool:
    return isinstance(value, list | tuple) and len(value) > 0 and all(map(_is_ids, value))


class _PlainDataUnpickler(pickle.Unpickler):
    """Runs no code: a pickle can only call what `find_class` returns, and here it always raises."""

    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"it asks to load {module}.{name}, which could run code")


def _unpickle(path: Path) -> Any:
    with path.open("rb") as file:
        try:
            return _PlainDataUnpickler(file).load()
        except Exception as error:  # a damaged pickle can raise almost any exception
            raise UserError(f"{path} is not a pickle of plain lists: {error}") from error
