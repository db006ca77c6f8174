run:
  name: retailrocket

data:
  download:
    url: https://raw.githubusercontent.com/sessionRec/MTD/76502cb9a4fc9a5656d948e5bb827710d0a4726b/datasets/retailrocket
    sha256:
      all_train_seq.txt: dcb31faa5037c527b516b4d8e3aa6d81b81549e45f4ead3b02ca99c6ecd67181
      test.txt: 16b3c3e6fed4868192ab8eddcf6d4b3545ce3cd3906ab7012e2e5aea35617be5
  # From here to `prefixes`: the published recipe, for when data.path names the raw events.csv.
  event_types: [view]

sessions:
  by: gap
  recipe: published
  bot_clicks: null
  min_clicks: 3
  test_seconds: 604800 # 7 days

prefixes:
  min_clicks: 2
