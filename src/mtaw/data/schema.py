"""The columns that examples and prefixes carry for each click, beside its item.

To add one, name it here. A model that lists it in `event_columns` then finds it in
`Prefixes.columns`, in training, evaluation and the export alike.
"""

# Each is a whole number, given as SQL over a row of the `sessions` table.
EVENT_COLUMNS = {"time": "time"}
MISSING = 0  # a column's value where the caller gave none
MAX_HISTORY_CLICKS = 100  # the latest of a visitor's earlier clicks
NO_ITEM = -1  # pads a list of item indices
