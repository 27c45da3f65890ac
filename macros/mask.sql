{#- Redacts a column: NULL stays NULL, and every other value becomes `replacement`, a text or a number.

    select {{ grounded.mask('email') }} as email

The gate needs no marker to accept it: the SQL itself shows that nothing of the value is left. -#}
{% macro mask(column, replacement='***') -%}
    {%- if replacement is not string and replacement is not number -%}
        {{ exceptions.raise_compiler_error("grounded.mask: `replacement` must be a text or a number.") }}
    {%- endif -%}
    {{ return(adapter.dispatch('mask', 'grounded')(column, replacement)) }}
{%- endmacro %}

{% macro default__mask(column, replacement) -%}
    case when ({{ column }}) is null then null else {{ grounded.literal(replacement) }} end
{%- endmacro %}
