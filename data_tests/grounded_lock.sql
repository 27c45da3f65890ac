{#- A row for each model that the lock does not vouch for. It has none where the plugin runs. -#}
{{ config(
    enabled=grounded.settings() is not none,
    severity='error' if grounded.emergency_switch() == 'on' else 'warn',
    tags=['grounded']
) }}

{%- set problems = grounded.lock_problems(graph.nodes.keys() | list) if execute and grounded.lock_applies() else [] %}

select model, reason
from (
    select 0 as listed, '' as model, '' as reason
    {%- for problem in problems %}
    union all select 1, {{ grounded.literal(problem.name) }}, {{ grounded.literal(problem.reason) }}
    {%- endfor %}
) as problems
where listed = 1
