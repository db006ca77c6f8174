# Google Analytics 4's BigQuery export, as Parquet or JSON Lines, nested or flattened.
run:
  name: ga4

data:
  columns: # the item and the session are found by name, in `items` and `event_params` or beside them
    time: event_timestamp
    visitor: user_pseudo_id
    event: event_name
  event_types: [view_item, add_to_cart, purchase]
  require_event_types: false
  simulation: null # so that data.path is required
