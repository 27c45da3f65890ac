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
    {#- Warehouses limit how long a chain of unions may be. -#}
    {%- for batch in problems | batch(100) %}
    union all select * from (
        {%- for problem in batch %}
        {{ '' if loop.first else 'union all ' }}select 1 as listed,
            {{ grounded.literal(problem.name) }} as model, {{ grounded.literal(problem.reason) }} as reason
        {%- endfor %}
    ) as batch_{{ loop.index }}
    {%- endfor %}
) as problems
where listed = 1
