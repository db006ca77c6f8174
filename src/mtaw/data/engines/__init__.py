"""What runs the SQL: DuckDB or Spark."""
