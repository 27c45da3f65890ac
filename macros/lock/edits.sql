{#- The macros, packages and variables that have changed since the lock was written, by their key in the lock.
The key `new` is an added macro that may override another. -#}
{% macro edits_since(lock) -%}
    {%- if not grounded.can_see_edits() -%}
        {{ return({}) }}
    {%- endif -%}
    {%- set edits, declared, own = {}, grounded.declared_vars(), grounded.macros_of(project_name) -%}
    {%- for key, locked in lock.items() if locked is string -%}
        {%- set kind, _, name = key.partition('.') -%}
        {%- if (kind == 'macro' and locked != grounded.digest(own.get(name)))
            or (kind == 'package' and locked != grounded.digest(grounded.macros_of(name)))
            or (kind == 'variable' and locked != grounded.variable_digest(name, declared)) -%}
            {%- do edits.update({key: 'the ' ~ kind ~ ' `' ~ name ~ '`, which has changed'}) -%}
        {%- endif -%}
    {%- endfor -%}
    {%- if lock.get('dispatch') != grounded.digest(adapter.config.dispatch) -%}
        {%- do edits.update({'dispatch': '`dispatch` in dbt_project.yml, which has changed'}) -%}
    {%- endif -%}
    {%- for name in own if 'macro.' ~ name not in lock and name != 'default__grounded_lock_file' -%}
        {%- if '__' in name or name.startswith('materialization_') or name in builtins or name in context['dbt'] -%}
            {%- do edits.update({'new': 'the new macro `' ~ name ~ '`, which may override another'}) -%}
        {%- endif -%}
    {%- endfor -%}
    {{ return(edits) }}
{%- endmacro %}


{% macro can_see_edits() -%}
    {{ return(grounded.can_read_config() and grounded.can_read_macros()) }}
{%- endmacro %}


{% macro macros_of(package) -%}
    {%- set sources = {} -%}
    {%- for name, found in (context.get(package) or {}).items() -%}
        {%- do sources.update({name: found.macro.macro_sql}) -%}
    {%- endfor -%}
    {{ return(sources) }}
{%- endmacro %}
