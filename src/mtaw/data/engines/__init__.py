"""The engines that run the SQL: DuckDB and Spark."""
