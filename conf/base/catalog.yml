# Any entry may be replaced, here or in conf/local/catalog.yml; docs/runs.md has examples.
#
# ${globals:run} is "<run.name>/<version>": in a run its own version, and in notebooks and
# `kedro viz` that of the model in use. ${globals:recommend}, ${globals:experiments} and
# ${globals:tuning} are the same for those pipelines. A path without them is used as it stands.
#
# The types under mtaw.datasets are for what kedro-datasets lacks: a TableDataset is Parquet that
# is queried without being loaded, and a FolderDataset loads as its path.

_utf_8: &utf_8
  open_args_load: {encoding: utf-8}
  open_args_save: {encoding: utf-8}

# Ingestion

# Replace it with any dataset that loads a table, such as pandas.SQLTableDataset. As it stands, and
# whenever the parameter data.path is given, the log is what the `data.` parameters name.
raw_log:
  type: mtaw.datasets.LogDataset
  metadata: {kedro-viz: {layer: raw}}

raw_catalogue: # the same for the product table, and the parameter data.catalogue
  type: mtaw.datasets.LogDataset
  metadata: {kedro-viz: {layer: raw}}

raw_data: # for downloaded and simulated logs
  type: mtaw.datasets.FolderDataset
  filepath: data/01_raw
  metadata: {kedro-viz: {layer: raw}}

click_source:
  type: json.JSONDataset
  filepath: data/01_raw/${globals:run}/click_source.json
  metadata: {kedro-viz: {layer: raw}}

events:
  type: mtaw.datasets.TableDataset
  filepath: data/02_intermediate/${globals:run}/events.parquet
  metadata: {kedro-viz: {layer: intermediate}}

removed_in_reading:
  type: json.JSONDataset
  filepath: data/02_intermediate/${globals:run}/removed_in_reading.json
  metadata: {kedro-viz: {layer: intermediate}}

catalogue: # empty if there is no product table
  type: mtaw.datasets.CatalogueDataset
  filepath: data/02_intermediate/${globals:run}/catalogue.parquet
  metadata: {kedro-viz: {layer: intermediate}}

first_catalogue: # for evaluation: attributes that come from the log are those of an item's first row
  type: mtaw.datasets.CatalogueDataset
  filepath: data/02_intermediate/${globals:run}/first_catalogue.parquet
  metadata: {kedro-viz: {layer: intermediate}}

catalogue_account:
  type: json.JSONDataset
  filepath: data/08_reporting/${globals:run}/catalogue_account.json
  save_args: {indent: 2, allow_nan: false}
  metadata: {kedro-viz: {layer: intermediate}}

# Sessions

sessions:
  type: mtaw.datasets.TableDataset
  filepath: data/03_primary/${globals:run}/sessions.parquet
  metadata: {kedro-viz: {layer: primary}}

items:
  type: mtaw.datasets.TableDataset
  filepath: data/03_primary/${globals:run}/items.parquet
  metadata: {kedro-viz: {layer: primary}}

removed_in_extraction:
  type: json.JSONDataset
  filepath: data/03_primary/${globals:run}/removed_in_extraction.json
  metadata: {kedro-viz: {layer: primary}}

split:
  type: mtaw.datasets.TableDataset
  filepath: data/03_primary/${globals:run}/split.parquet
  metadata: {kedro-viz: {layer: primary}}

removed_in_filtering:
  type: json.JSONDataset
  filepath: data/03_primary/${globals:run}/removed_in_filtering.json
  metadata: {kedro-viz: {layer: primary}}

vocabulary:
  type: mtaw.datasets.TableDataset
  filepath: data/04_feature/${globals:run}/vocabulary.parquet
  metadata: {kedro-viz: {layer: primary}}

row_account:
  type: json.JSONDataset
  filepath: data/08_reporting/${globals:run}/row_account.json
  save_args: {indent: 2, allow_nan: false}
  metadata: {kedro-viz: {layer: reporting}}

# Prefix augmentation

train_examples:
  type: mtaw.datasets.TableDataset
  filepath: data/05_model_input/${globals:run}/train_examples.parquet
  metadata: {kedro-viz: {layer: model_input}}

validation_examples:
  type: mtaw.datasets.TableDataset
  filepath: data/05_model_input/${globals:run}/validation_examples.parquet
  metadata: {kedro-viz: {layer: model_input}}

test_examples:
  type: mtaw.datasets.TableDataset
  filepath: data/05_model_input/${globals:run}/test_examples.parquet
  metadata: {kedro-viz: {layer: model_input}}

validation_context: # the period's other events, and its visitors' earlier ones
  type: mtaw.datasets.TableDataset
  filepath: data/05_model_input/${globals:run}/validation_context.parquet
  metadata: {kedro-viz: {layer: model_input}}

test_context:
  type: mtaw.datasets.TableDataset
  filepath: data/05_model_input/${globals:run}/test_context.parquet
  metadata: {kedro-viz: {layer: model_input}}

# Training. A finished run deletes its checkpoints.

selection_checkpoints:
  type: mtaw.datasets.FolderDataset
  filepath: data/06_models/${globals:run}/selection_checkpoints
  metadata: {kedro-viz: {layer: models}}

training_histories:
  type: json.JSONDataset
  filepath: data/06_models/${globals:run}/training_histories.json
  metadata: {kedro-viz: {layer: models}}

selected_models:
  type: mtaw.datasets.ModelsDataset
  filepath: data/06_models/${globals:run}/selected_models
  metadata: {kedro-viz: {layer: models}}

validation_verdicts:
  type: json.JSONDataset
  filepath: data/06_models/${globals:run}/validation_verdicts.json
  metadata: {kedro-viz: {layer: models}}

learnt_examples:
  type: mtaw.datasets.ExamplesDataset
  filepath: data/05_model_input/${globals:run}/learnt_examples.safetensors
  metadata: {kedro-viz: {layer: models}}

final_checkpoints:
  type: mtaw.datasets.FolderDataset
  filepath: data/06_models/${globals:run}/final_checkpoints
  metadata: {kedro-viz: {layer: models}}

models:
  type: mtaw.datasets.ModelsDataset
  filepath: data/06_models/${globals:run}/models
  metadata: {kedro-viz: {layer: models}}

delivery:
  type: json.JSONDataset
  filepath: data/06_models/${globals:run}/delivery.json
  metadata: {kedro-viz: {layer: models}}

model:
  type: mtaw.datasets.ModelDataset
  filepath: data/06_models/${globals:run}/model.safetensors
  metadata: {kedro-viz: {layer: models}}

popular_model:
  type: mtaw.datasets.ModelDataset
  filepath: data/06_models/${globals:run}/popular_model.safetensors
  metadata: {kedro-viz: {layer: models}}

recent_items_model:
  type: mtaw.datasets.ModelDataset
  filepath: data/06_models/${globals:run}/recent_items_model.safetensors
  metadata: {kedro-viz: {layer: models}}

# Evaluation

data_summary:
  type: json.JSONDataset
  filepath: data/05_model_input/${globals:run}/data_summary.json
  metadata: {kedro-viz: {layer: model_input}}

test_by_target:
  type: json.JSONDataset
  filepath: data/07_model_output/${globals:run}/test_by_target.json
  metadata: {kedro-viz: {layer: model_output}}

test_results:
  type: json.JSONDataset
  filepath: data/07_model_output/${globals:run}/test_results.json
  metadata: {kedro-viz: {layer: model_output}}

test_predictions:
  type: mtaw.datasets.TableDataset
  filepath: data/08_reporting/${globals:run}/test_predictions.parquet
  metadata: {kedro-viz: {layer: reporting}}

metrics:
  type: json.JSONDataset
  filepath: data/08_reporting/${globals:run}/metrics.json
  save_args: {indent: 2, allow_nan: false}
  metadata: {kedro-viz: {layer: reporting}}

model_comparison:
  type: plotly.JSONDataset
  filepath: data/08_reporting/${globals:run}/model_comparison.json
  metadata: {kedro-viz: {layer: reporting}}

learning_curves:
  type: plotly.JSONDataset
  filepath: data/08_reporting/${globals:run}/learning_curves.json
  metadata: {kedro-viz: {layer: reporting}}

report:
  type: text.TextDataset
  fs_args: *utf_8
  filepath: data/08_reporting/${globals:run}/report.html
  metadata: {kedro-viz: {layer: reporting}}

# Delivery. On your own log, these also cover the test period.

delivered_vocabulary:
  type: mtaw.datasets.TableDataset
  filepath: data/04_feature/${globals:run}/delivered_vocabulary.parquet
  metadata: {kedro-viz: {layer: delivery}}

delivered_examples:
  type: mtaw.datasets.ExamplesDataset
  filepath: data/05_model_input/${globals:run}/delivered_examples.safetensors
  metadata: {kedro-viz: {layer: delivery}}

delivery_checkpoints:
  type: mtaw.datasets.FolderDataset
  filepath: data/06_models/${globals:run}/delivery_checkpoints
  metadata: {kedro-viz: {layer: delivery}}

delivered_model:
  type: mtaw.datasets.ModelDataset
  filepath: data/06_models/${globals:run}/delivered_model.safetensors
  metadata: {kedro-viz: {layer: delivery}}

recommender:
  type: mtaw.datasets.RecommenderDataset
  filepath: data/06_models/${globals:run}/recommender
  metadata: {kedro-viz: {layer: delivery}}

# Updates, and evaluations of a saved model

merged_events:
  type: mtaw.datasets.TableDataset
  filepath: data/02_intermediate/${globals:run}/merged_events.parquet
  metadata: {kedro-viz: {layer: intermediate}}

merge:
  type: json.JSONDataset
  filepath: data/02_intermediate/${globals:run}/merge.json
  metadata: {kedro-viz: {layer: intermediate}}

saved_vocabulary:
  type: mtaw.datasets.TableDataset
  filepath: data/04_feature/${globals:run}/saved_vocabulary.parquet
  metadata: {kedro-viz: {layer: primary}}

data_checks:
  type: json.JSONDataset
  filepath: data/07_model_output/${globals:run}/data_checks.json
  metadata: {kedro-viz: {layer: models}}

trial_checks:
  type: json.JSONDataset
  filepath: data/07_model_output/${globals:run}/trial_checks.json
  metadata: {kedro-viz: {layer: models}}

running_figure:
  type: plotly.JSONDataset
  filepath: data/08_reporting/${globals:run}/running_figure.json
  metadata: {kedro-viz: {layer: reporting}}

# Recommendations in batch

recommendations:
  type: mtaw.datasets.FileDataset
  filepath: data/07_model_output/${globals:recommend}/recommendations.${globals:recommend_format}
  metadata: {kedro-viz: {layer: model_output}}

recommendations_summary:
  type: json.JSONDataset
  filepath: data/08_reporting/${globals:recommend}/recommendations_summary.json
  save_args: {indent: 2, allow_nan: false}
  metadata: {kedro-viz: {layer: reporting}}
