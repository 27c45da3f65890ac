{# Written by `dbt-grounded lock`. To update it, or to settle a merge conflict, run that again. #}
{% macro default__grounded_lock_file() %}
{
"dispatch": "d751713988987e93",

"everywhere": ["dispatch"],

"macro.load_raw": "77986d8c18449fda",

"model.shop.customers": {"status": "pass", "own": "b1a02c82a47805fc", "facts": "474390f535836c1b", "seal": "b7640db812da0777"},

"model.shop.revenue_by_country": {"status": "pass", "own": "e62d9d8c8ce5dd57", "facts": "4e119f1c55dad6d1", "seal": "feed133c3f4b0c96"},

"model.shop.stg_customers": {"status": "pass", "own": "52122ebf2f2f5f2e", "facts": "bc203e9a910d8f51", "seal": "a73d2f18b09f6353"},

"model.shop.stg_orders": {"status": "pass", "own": "68e5ce05d35c3ed5", "facts": "8098e2ebc8bb8649", "seal": "defa0d56174801c8"},

"model.shop.support_queue": {"status": "pass", "own": "922bb9ace12b16f4", "facts": "775351d8b08e084f", "seal": "d4b66552439ee8e2"},

"operation.shop.shop-on-run-start-0": {"status": "pass", "own": "fffeb36c1195d0c1", "facts": "5a99c7ebce88d967", "reads": ["source.shop.raw.customers", "source.shop.raw.orders"], "uses": ["macro.load_raw"], "seal": "11e151ac3e5e8e6c"},

"policy": "14d3ea96efa7daf1",

"source.shop.raw.customers": {"status": "pass", "own": "0f282fca5451fb2c", "facts": "0f282fca5451fb2c", "seal": "61f18d772f1b592d"},

"source.shop.raw.orders": {"status": "pass", "own": "d120efaa588f8434", "facts": "d120efaa588f8434", "seal": "51060872738defce"},

"version": 1
}
{% endmacro %}
