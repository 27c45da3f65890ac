{# Written by `dbt-grounded lock`. To update it, or to settle a merge conflict, run that again. #}
{% macro default__grounded_lock_file() %}
{
"dispatch": "d751713988987e93",

"everywhere": ["dispatch"],

"macro.helper": "168d653548842af5",

"model.shop.a": {"status": "pass", "own": "85c33756a988002b", "facts": "bb0fe29d98ef1bda", "expires": "2999-01-01", "seal": "665aff92c0317e43"},

"model.shop.b": {"status": "pass", "own": "58c35a89f6f15bf8", "facts": "b50c7f0b7d16b35c", "uses": ["macro.helper", "variable.x"], "seal": "a100d13f177e275b"},

"model.shop.c": {"status": "pass", "own": "69fb0dc5db5d0bf3", "facts": "b0c966ffa04b5702", "seal": "ef67d271a641d636"},

"policy": "a392b4dadc32fd86",

"source.shop.raw.customers": {"status": "pass", "own": "67880ecd106ed9af", "facts": "67880ecd106ed9af", "seal": "07539bf2d1b4fd90"},

"variable.x": "bcd8b0c2eb1fce71",

"version": 1
}
{% endmacro %}
