{#- `vars.grounded` as the root project has it, unrendered; none when the project has not turned the gate on. -#}
{% macro settings() -%}
    {#- In a package's hook, `var` misses the variables that are scoped to the root project. -#}
    {%- set scoped = grounded.declared_vars().get(project_name) -%}
    {%- set given = scoped.grounded if scoped is mapping and 'grounded' in scoped else var('grounded', 'absent') -%}
    {{ return(none if given == 'absent' else given if given is mapping else {}) }}
{%- endmacro %}

{#- The `vars` of the root dbt_project.yml, which dbt 2 does not show. -#}
{% macro declared_vars() -%}
    {{ return(adapter.config.vars.to_dict() if grounded.on_dbt_1() else {}) }}
{%- endmacro %}

{% macro on_dbt_1() -%}
    {{ return(dbt_version.startswith('1.')) }}
{%- endmacro %}

{% macro listed(value) -%}
    {{ return([] if not value else [value] if value is string or value is mapping else value | list) }}
{%- endmacro %}

{#- Whether this command can write to the warehouse. `compile`, `parse` and `docs generate` cannot. -#}
{% macro is_writing() -%}
    {{ return(execute and flags.WHICH in ['build', 'run', 'snapshot', 'seed', 'test', 'retry']) }}
{%- endmacro %}
