# The defaults. docs/parameters.md describes each; `--params key:value` overrides any.

run:
  name: default

data:
  path: null # a log (file, folder or glob) or a published split; null simulates a shop's log
  test_path: null # your own test log, which is never learnt; null tests on the log's end
  catalogue: null # your product table; null takes any item attributes from the log's own rows
  attributes: # its columns; null infers them
    item: null
    categories: null
    paths: null
    tags: null
    numbers: null
    text: null
    ignore: null
    encoding: null
    from_log: true
  columns: # null looks for the usual names
    item: null
    time: null
    date: null
    session: null
    visitor: null
    order: null
    event: null
    site: null
  column_names: null
  event_types: null
  require_event_types: true
  item_lists: auto
  zero_is_no_id: null
  time_format: null
  date_order: auto
  encoding: utf-8
  separator: null
  escape: null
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
  steps: auto
  stray_times: drop
  bot_clicks: 10000
  min_clicks: 2
  max_clicks: null
  min_item_clicks: null # every item stays; 5 under the published recipe
  max_id: null
  test_share: 0.1
  test_seconds: null
  training_share: 1
  validation_share: null # 0.05, or up to 0.25 on a small log of your own

prefixes:
  min_clicks: 1

engine:
  name: duckdb
  threads: null
  memory_mb: null
  spark: {}

# `model`, `loss` and `training` are yours to set, and then hold for every model. What you leave
# unset comes from the model's recipe in parameters_recipes.yml.
model:
  name: auto # mtaw and mtaw_plus, of which the best on validation is delivered

recommend:
  model: null # a model folder; null is the one in use under this run.name
  k: 20
  format: parquet
  exclude_seen: false
  allow: null
  allow_file: null
  block: null
  block_file: null
  where: null
  at_most: null

evaluate:
  model: null
  k: 20

update:
  model: null
  force: false
  history_days: null # the model's own, which is 180 unless its run set another
  epochs: 1
  replay: 40
  learning_rate_share: 0.5

experiments:
  subject: null # the model that is tested against the others; null is mtaw
  models: [mtaw, mtaw_plus, fpmc, gru4rec, narm, stamp, sasrec, nextitnet, sr_gnn, gc_san, gce_gnn,
           s2_dhcn, item_knn, sequential_rules, vsknn, popular, recent_items]
  seeds: [0, 1, 2]
  baseline_seeds: 1
  gammas: [2, 4, 6, 8, 10]
  ablation: true
  softmax: sampled
  cell_minutes: 30

tuning:
  trials: 20

mlflow:
  uri: null
  experiment: mtaw
