"""Prefix augmentation: every click is the target of the clicks before it."""

from mtaw.data.config import PrefixesConfig
from mtaw.data.engine import Table, query
from mtaw.errors import UserError


def augment_prefixes(
    split_sessions: Table, vocabulary: Table, config: PrefixesConfig
) -> tuple[Table, Table, Table]:
    """The training, validation and test examples.

    Each table has a row for each click: `session`, `position`, `item_index` and `is_target`.
    A row with `is_target` is an example, and its prefix is the `position` rows above it, so no
    prefix is copied.
    """

    def examples_of(split: str) -> Table:
        examples = query(
            f"""SELECT session, position, item_index,
                       coalesce(is_target, position >= {config.min_clicks}) AS is_target
                FROM clicks JOIN vocabulary USING (item)
                WHERE split = '{split}' ORDER BY session, position""",
            clicks=split_sessions,
            vocabulary=vocabulary,
        )
        if not len(examples.filter("is_target")):
            raise UserError(
                f"No {split} examples are left after removing prefixes with under "
                f"{config.min_clicks} clicks (prefixes.min_clicks)."
            )
        return examples

    return examples_of("train"), examples_of("validation"), examples_of("test")
