# The experiments and tuning pipelines.

_utf_8: &utf_8
  open_args_load: {encoding: utf-8}
  open_args_save: {encoding: utf-8}

cell_store: # shared by all runs; deleting it loses only the means to skip finished work
  type: mtaw.datasets.FolderDataset
  filepath: data/06_models/.cells
  metadata: {kedro-viz: {layer: model_input}}

"{name}_cells":
  type: json.JSONDataset
  filepath: data/07_model_output/${globals:experiments}/{name}_cells.json
  metadata: {kedro-viz: {layer: model_output}}

study_results:
  type: json.JSONDataset
  filepath: data/08_reporting/${globals:experiments}/results.json
  save_args: {indent: 2, allow_nan: false}
  metadata: {kedro-viz: {layer: reporting}}

study_predictions:
  type: mtaw.datasets.TableDataset
  filepath: data/08_reporting/${globals:experiments}/test_predictions.parquet
  metadata: {kedro-viz: {layer: reporting}}

study_metrics:
  type: json.JSONDataset
  filepath: data/08_reporting/${globals:experiments}/metrics.json
  save_args: {indent: 2, allow_nan: false}
  metadata: {kedro-viz: {layer: reporting}}

"{name}_csv":
  type: pandas.CSVDataset
  save_args: {index: false}
  filepath: data/08_reporting/${globals:experiments}/{name}.csv
  metadata: {kedro-viz: {layer: reporting}}

"{name}_latex":
  type: text.TextDataset
  fs_args: *utf_8
  filepath: data/08_reporting/${globals:experiments}/{name}.tex
  metadata: {kedro-viz: {layer: reporting}}

"{name}_chart":
  type: plotly.JSONDataset
  filepath: data/08_reporting/${globals:experiments}/{name}_chart.json
  metadata: {kedro-viz: {layer: reporting}}

study_report:
  type: text.TextDataset
  fs_args: *utf_8
  filepath: data/08_reporting/${globals:experiments}/report.html
  metadata: {kedro-viz: {layer: reporting}}

tuning_trials:
  type: json.JSONDataset
  filepath: data/08_reporting/${globals:tuning}/trials.json
  save_args: {indent: 2, allow_nan: false}
  metadata: {kedro-viz: {layer: reporting}}

tuned_parameters:
  type: yaml.YAMLDataset
  filepath: data/08_reporting/${globals:tuning}/parameters.yml
  metadata: {kedro-viz: {layer: reporting}}
