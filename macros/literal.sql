{#- A value as SQL that means just that value, whatever characters it holds. -#}
{% macro literal(value) -%}
    {%- if value is none -%}
        {{ return('null') }}
    {%- elif value is number -%}
        {{ return(value | string) }}
    {%- endif -%}
    {{ return(adapter.dispatch('text_literal', 'grounded')(value | string)) }}
{%- endmacro %}

{% macro default__text_literal(text) -%}
    {#- In these warehouses a backslash starts an escape, and some refuse a raw line break. -#}
    {%- if target.type in ['bigquery', 'clickhouse', 'databricks', 'mysql', 'redshift', 'snowflake', 'spark'] -%}
        {%- set escaped = text | replace('\\', '\\\\') | replace("'", "\\'") -%}
        {{ return("'" ~ escaped | replace('\n', '\\n') | replace('\r', '\\r') ~ "'") }}
    {%- endif -%}
    {{ return("'" ~ text | replace("'", "''") ~ "'") }}
{%- endmacro %}
