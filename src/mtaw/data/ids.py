"""What can be an id, in a log and in a live event alike."""

MAX_ID_CHARACTERS = 1000
# What exports and scripts write where there is no value, in lower case.
ITEM_PLACEHOLDERS = frozenset(
    {"null", r"\n", "none", "nan", "nil", "undefined", "n/a", "#n/a", "<na>", "-"}
    | {"(not set)", "(none)", "(null)", "<null>", "(other)"}
)
OWNER_PLACEHOLDERS = ITEM_PLACEHOLDERS.union(  # for a session or a visitor
    {"na", "-1", "guest", "anonymous", "unknown", "00000000-0000-0000-0000-000000000000"}
)
