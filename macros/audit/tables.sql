{#- The audit tables' columns. A later release may add to them, and never renames or drops one. -#}
{% macro audit_columns(table) -%}
    {%- set text = 'varchar(max)' if target.type in ['fabric', 'redshift', 'sqlserver'] else dbt.type_string() -%}
    {%- set types = {'started_at': dbt.type_timestamp(), 'line': dbt.type_int(), 'is_masked': dbt.type_int()} -%}
    {%- for count in ['models', 'passed', 'warned', 'failed', 'unverified'] -%}
        {%- do types.update({count: dbt.type_int()}) -%}
    {%- endfor -%}
    {%- set of_model = ['model_id', 'model_name', 'relation_name'] -%}
    {%- set of_column = ['column_name', 'classification', 'origins', 'standing', 'approved_by', 'reason', 'owner',
        'expires', 'allowed_readers', 'grantees', 'model_access', 'exposures', 'is_masked'] -%}
    {%- set names = {
        'grounded_runs': ['command', 'target_name', 'mode', 'status', 'models', 'passed', 'warned', 'failed',
            'unverified', 'catalog_name', 'notices'],
        'grounded_findings': of_model + ['rule_name', 'severity', 'name', 'classification', 'origins', 'file_path',
            'line', 'message'],
        'grounded_waivers': of_model + ['rule_name', 'name', 'origins', 'waived_by', 'reason', 'owner', 'expires'],
        'grounded_sensitive_columns': of_model + of_column,
        'grounded_declassified_columns': of_model + of_column | reject('in', ['standing', 'allowed_readers']) | list,
    } -%}
    {%- set columns = {} -%}
    {%- for name in ['run_id', 'started_at'] + names[table] + ['commit_sha', 'actor'] -%}
        {%- do columns.update({name: types.get(name, text)}) -%}
    {%- endfor -%}
    {{ return(columns) }}
{%- endmacro %}


{#- The body of an audit model. It adds no rows: `record_audit` does, as the run ends. -#}
{% macro audit_model() -%}
    {%- do config(enabled=grounded.audit_enabled()) -%}
    {%- if execute and config.get('materialized') not in ['incremental', 'table'] -%}
        {%- do exceptions.raise_compiler_error('dbt_project.yml makes the audit model ' ~ model.name ~ ' a '
            ~ config.get('materialized') ~ ', which cannot hold its history. Under `models:`, add'
            ~ ' `grounded: {+materialized: incremental}`.') -%}
    {%- endif -%}
    {%- set columns = grounded.audit_columns(model.name) %}
select
    {%- for name, type in columns.items() %}
    cast(null as {{ type }}) as {{ name }}{{ ',' if not loop.last else '' }}
    {%- endfor %}
from (select 1 as one) as no_rows
where one = 0
    {#- A project's own `+materialized` or `+full_refresh` outranks ours, and must not wipe the history. -#}
    {%- if execute and not is_incremental() and load_relation(this) %}
        {%- set present = adapter.get_columns_in_relation(this) | map(attribute='name') | map('lower') | list %}
union all
select {% for name, type in columns.items() %}{{ name if name in present else 'cast(null as ' ~ type ~ ')' }}{{ ', ' if not loop.last else '' }}{% endfor %}
from {{ this }}
    {%- endif %}
{% endmacro %}


{% macro audit_enabled() -%}
    {%- set given = (grounded.settings() or {}).get('audit', false) | string -%}
    {{ return(render(given) | trim | lower in ['true', '1']) }}
{%- endmacro %}
