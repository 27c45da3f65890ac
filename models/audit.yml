version: 2

models:
  - name: grounded_runs
    description: One row for each dbt run that dbt-grounded gated, with its status and counts.
  - name: grounded_findings
    description: One row for each finding of each run.
  - name: grounded_waivers
    description: One row for each finding that an `allow` entry or the baseline accepted in a run.
  - name: grounded_sensitive_columns
    description: One row for each sensitive column of a model as last built, with who can read it and who approved it.
  - name: grounded_declassified_columns
    description: One row for each column that a `declassify` entry cleared, as its model was last built.
