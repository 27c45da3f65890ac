name: grounded
version: "0.2.0"
config-version: 2
require-dbt-version: [">=1.9.0", "<3.0.0"]

macro-paths: [macros]
model-paths: [models]
# tests/ belongs to pytest.
test-paths: [data_tests]

on-run-start: "{{ grounded.enforce_lock() }}"
on-run-end: "{{ grounded.record_audit(results) }}"

models:
  grounded:
    +materialized: incremental
    +full_refresh: false
    +on_schema_change: append_new_columns
