# The experiments and tuning pipelines.

_json: &json
  type: json.JSONDataset
  save_args: {indent: 2, allow_nan: false}

_text: &text
  type: text.TextDataset
  fs_args:
    open_args_load: {encoding: utf-8}
    open_args_save: {encoding: utf-8}

cell_store: # shared by all runs; deleting it loses only the means to skip finished work
  type: mtaw.datasets.FolderDataset
  filepath: data/06_models/.cells
  metadata: {kedro-viz: {layer: models}}

"{name}_cells":
  type: mtaw.datasets.StandardDataset
  dataset: *json
  filepath: data/07_model_output/${globals:experiments}/{name}_cells.json
  metadata: {kedro-viz: {layer: model_output}}

study_results:
  type: mtaw.datasets.StandardDataset
  dataset: *json
  filepath: data/08_reporting/${globals:experiments}/results.json
  metadata: {kedro-viz: {layer: reporting}}

study_predictions:
  type: mtaw.datasets.TableDataset
  filepath: data/08_reporting/${globals:experiments}/test_predictions.parquet
  metadata: {kedro-viz: {layer: reporting}}

study_metrics:
  type: mtaw.datasets.StandardDataset
  dataset: *json
  filepath: data/08_reporting/${globals:experiments}/metrics.json
  metadata: {kedro-viz: {layer: reporting}}

"{name}_csv":
  type: mtaw.datasets.StandardDataset
  dataset:
    type: pandas.CSVDataset
    save_args: {index: false}
  filepath: data/08_reporting/${globals:experiments}/{name}.csv
  metadata: {kedro-viz: {layer: reporting}}

"{name}_latex":
  type: mtaw.datasets.StandardDataset
  dataset: *text
  filepath: data/08_reporting/${globals:experiments}/{name}.tex
  metadata: {kedro-viz: {layer: reporting}}

"{name}_chart":
  type: mtaw.datasets.StandardDataset
  dataset: plotly.JSONDataset
  filepath: data/08_reporting/${globals:experiments}/{name}_chart.json
  metadata: {kedro-viz: {layer: reporting}}

study_report:
  type: mtaw.datasets.StandardDataset
  dataset: *text
  filepath: data/08_reporting/${globals:experiments}/report.html
  metadata: {kedro-viz: {layer: reporting}}

tuning_trials:
  type: mtaw.datasets.StandardDataset
  dataset: *json
  filepath: data/08_reporting/${globals:tuning}/trials.json
  metadata: {kedro-viz: {layer: reporting}}

tuned_parameters:
  type: mtaw.datasets.StandardDataset
  dataset: yaml.YAMLDataset
  filepath: data/08_reporting/${globals:tuning}/parameters.yml
  metadata: {kedro-viz: {layer: reporting}}
