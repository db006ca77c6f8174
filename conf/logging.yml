version: 1
disable_existing_loggers: false

formatters:
  plain:
    format: "%(message)s"

handlers:
  console:
    class: logging.StreamHandler
    formatter: plain
    stream: ext://sys.stderr

loggers:
  mtaw:
    level: INFO
  kedro:
    level: WARNING # INFO adds a line for each dataset loaded and saved
  # On a failure these two repeat the error, and suggest a way to resume that mtaw does not need.
  kedro.pipeline.node:
    level: CRITICAL
  kedro.runner:
    level: ERROR
  # Under ParallelRunner it warns, for each dataset, that it cannot count its rows.
  kedro_viz.integrations.kedro.hooks:
    level: ERROR

root:
  handlers: [console]
