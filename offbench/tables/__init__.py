"""Logs in tables: CSV, TSV, Parquet and DataFrames."""
