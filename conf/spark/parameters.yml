# Ingestion, sessions and augmentation on Spark. To combine it with another environment, pass
# --params engine.name:spark. docs/scale.md says what a cluster needs.
engine:
  name: spark
  # Any Spark settings, such as `spark.master: yarn`. Without a master, Spark's own configuration
  # applies, or else local[*].
  spark: {}
