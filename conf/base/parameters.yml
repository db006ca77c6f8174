# The defaults. docs/parameters.md describes each; `--params key:value` overrides any.

run:
  name: default

data:
  path: null # a log (file, folder or glob) or a published split; null simulates a shop's log
  columns: # null looks for the usual names
    item: null
    time: null
    date: null
    session: null
    visitor: null
    order: null
    event: null
  column_names: null
  event_types: null
  time_format: null
  encoding: utf-8
  max_unreadable_share: 0.01
  download: null
  simulation:
    sessions: 3000
    items: 300
    seed: 0

sessions:
  by: auto
  gap_seconds: 1800
  recipe: leak_free
  duplicates: auto
  stray_times: drop
  bot_clicks: 10000
  min_clicks: 2
  max_clicks: null
  min_item_clicks: 5
  max_id: null
  test_share: 0.1
  test_seconds: null
  training_share: 1
  validation_share: 0.05

prefixes:
  min_clicks: 1

engine:
  name: duckdb
  threads: null
  memory_mb: null
  spark: {}

model:
  name: mtaw
  dimension: 100
  window: 20
  positions: from_last
  input_residual: true
  initial_gain: 1
  scale: 14
  input_dropout: 0.3
  interest_dropout: 0.5
  item_dropout: 0.2

loss:
  gamma: 2
  softmax: auto
  samples: 2048

training:
  epochs: 20
  patience: 2
  batch_size: null
  learning_rate: 0.008
  encoder_learning_rate: null
  adam_epsilon: 1.0e-8
  recency: 1
  seed: 0
  device: auto
  precision: auto
