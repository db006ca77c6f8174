# REES46's monthly files, such as 2019-Oct.csv. Rows with no session id go by their user's gaps.
run:
  name: rees46

data:
  columns:
    item: product_id
    time: event_time
    session: user_session
    visitor: user_id
  event_types: [view]
  simulation: null # so that data.path is required
