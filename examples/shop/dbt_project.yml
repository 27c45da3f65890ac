name: shop
profile: shop

flags:
  send_anonymous_usage_stats: false

on-run-start: "{{ load_raw() }}"

models:
  shop:
    staging:
      +schema: restricted
    marts:
      +materialized: table
    mistakes:
      +materialized: table
      +enabled: "{{ var('mistakes', false) | as_bool }}"

vars:
  grounded:
    # In place of a DataHub server. With one, set DATAHUB_GMS_URL and leave this out.
    catalog_file: catalog.json
    masking_functions: [mask_email]
    allow:
      - {classification: pii, paths: [models/staging], reason: Restricted schema}
      - {classification: pii, models: [support_queue], columns: [reply_to], reason: Agents reply by email, owner: care}
