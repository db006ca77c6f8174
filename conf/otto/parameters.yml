# OTTO's train.jsonl: a session a line, with its events nested in it.
run:
  name: otto

data:
  columns:
    item: aid
    time: ts
    session: session
    event: type
  event_types: [clicks]
  time_format: milliseconds
  simulation: null # so that data.path is required
