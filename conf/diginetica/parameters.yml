run:
  name: diginetica

data:
  download:
    url: https://raw.githubusercontent.com/CCIIPLab/GCE-GNN/212575302e42d64b8cf0b9ffe1b71b0db398d5be/datasets/diginetica
    sha256:
      all_train_seq.txt: 55694865221c682aaa9df6cd5a4ddccff5de902334df5605c5767ee464e11365
      test.txt: b2b81f9cb22feb2174feeb3e678b9de5e41ff1653bf23cdaf9046e5404f002ff
  # From here to `sessions`: the published recipe, for when data.path names train-item-views.csv.
  columns:
    time: eventdate
    order: timeframe

sessions:
  by: id
  recipe: published
  bot_clicks: null
  test_seconds: 604800 # 7 days

# The paper has no settings for Diginetica. These are untuned.
recipes:
  mtaw:
    training: {epochs: 3, adam_epsilon: 1.5e-5}
