# yoochoose-clicks.dat of the RecSys Challenge 2015, with the published recipe.
run:
  name: yoochoose

data:
  column_names: [session_id, timestamp, item_id, category]
  simulation: null # so that data.path is required

sessions:
  by: id
  recipe: published
  bot_clicks: null
  test_seconds: 86400 # 1 day
