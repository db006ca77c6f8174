run:
  name: tmall

data:
  download:
    url: https://raw.githubusercontent.com/CCIIPLab/GCE-GNN/212575302e42d64b8cf0b9ffe1b71b0db398d5be/datasets/Tmall
    sha256:
      all_train_seq.txt: 40219a3222bc575e7061bd665c6dcaa4af3c37a8f8975868689ae0375b765d9c
      test.txt: 7813a743324943488c37efa35b511ec649dfcd7697f28f33dcb3d18420d3da5d

# The published recipe, for when data.path names the raw dataset15.csv.
sessions:
  by: id
  recipe: published
  bot_clicks: null
  max_id: 120000
  max_clicks: 40
  test_seconds: 100

# The paper has its figure of γ for RetailRocket alone.
experiments:
  gammas: []
