{#- `vars.grounded` as the root project has it, unrendered; none when the project has not turned the gate on. -#}
{% macro settings() -%}
    {#- In a package's hook, `var` does not look in the root project's scope. dbt 2 offers that scope as a variable. -#}
    {%- set scoped = grounded.declared_vars().get(project_name) or var(project_name, none) -%}
    {%- set given = scoped.grounded if scoped is mapping and 'grounded' in scoped else var('grounded', 'absent') -%}
    {{ return(none if given == 'absent' else given if given is mapping else {}) }}
{%- endmacro %}

{#- The `vars` of the root dbt_project.yml, or none of them if the engine hides its configuration. -#}
{% macro declared_vars() -%}
    {{ return(adapter.config.vars.to_dict() if grounded.can_read_config() else {}) }}
{%- endmacro %}

{#- dbt-core lets Jinja read the project's configuration and the source of macros, and dbt 2 does not.
`dbt_version` cannot tell them apart: in dbt Cloud, dbt-core's version is a date. -#}
{% macro can_read_config() -%}
    {{ return(adapter.config is defined) }}
{%- endmacro %}

{% macro can_read_macros() -%}
    {{ return(grounded.listed.macro is defined) }}
{%- endmacro %}

{% macro listed(value) -%}
    {{ return([] if not value else [value] if value is string or value is mapping else value | list) }}
{%- endmacro %}

{#- Whether this command can write to the warehouse. `compile`, `parse` and `docs generate` cannot. -#}
{% macro is_writing() -%}
    {{ return(execute and flags.WHICH in ['build', 'run', 'snapshot', 'seed', 'test', 'retry']) }}
{%- endmacro %}
