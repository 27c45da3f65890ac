- id: dbt-grounded-verify
  name: Check the compiled dbt project against the catalog
  entry: dbt-grounded verify
  language: python
  files: \.(sql|ya?ml|csv|py)$
  pass_filenames: false

- id: dbt-grounded-sql
  name: Check SQL files against the catalog
  entry: dbt-grounded verify
  language: python
  files: \.sql$
  require_serial: true

# It needs the project's own dbt and adapter, so it runs in the active environment.
- id: dbt-grounded-lock
  name: Update the lock that gates dbt Cloud
  entry: dbt-grounded lock
  language: system
  files: \.(sql|ya?ml|csv|py)$
  pass_filenames: false
