# RecBole's .inter files, with headers such as item_id:token. A file with a session_id keeps its
# sessions; one with only a user_id gets them from 30-minute gaps.
run:
  name: recbole

data:
  columns:
    item: item_id
    time: timestamp
  simulation: null # so that data.path is required
