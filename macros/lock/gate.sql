{#- The package's on-run-start hook. Where no plugin runs, it ends the run unless the lock vouches for all
that is selected. -#}
{% macro enforce_lock() -%}
    {%- if not grounded.is_writing() or not grounded.lock_applies() -%}
        {{ return('') }}
    {%- endif -%}
    {%- set mode = grounded.emergency_switch() -%}
    {%- if mode == 'off' -%}
        {%- do log('dbt-grounded: DBT_GROUNDED=off: NOTHING IS CHECKED, and every model is written.', info=true) -%}
        {{ return('') }}
    {%- elif mode == 'warn' -%}
        {%- do log('dbt-grounded: DBT_GROUNDED=warn: every problem is only a warning, and NOTHING IS STOPPED.', info=true) -%}
    {%- endif -%}

    {#- dbt 1 runs no hook for an empty selection, but `dbt retry` does not say what it selected. -#}
    {%- set selected = selected_resources or (graph.nodes.keys() | list if grounded.on_dbt_1() else []) -%}
    {%- set problems = grounded.lock_problems(selected, flags.STORE_FAILURES) -%}
    {%- if problems -%}
        {%- set lines = [] -%}
        {%- for problem in problems[:20] -%}
            {%- do lines.append('  ' ~ problem.name ~ ': ' ~ problem.reason) -%}
        {%- endfor -%}
        {%- if problems | length > 20 -%}
            {%- do lines.append('  and ' ~ (problems | length - 20) ~ ' more, which the test grounded_lock lists') -%}
        {%- endif -%}
        {%- set message = 'dbt-grounded: the lock does not vouch for this run.\n' ~ lines | join('\n')
            ~ '\nRun `dbt-grounded lock`, fix what it reports, and commit the lock.' -%}
        {%- do log(message, info=true) if mode == 'warn' else exceptions.raise_compiler_error(message) -%}
    {%- elif not grounded.on_dbt_1() and selected_resources -%}
        {%- do log('dbt-grounded: dbt 2 hides macros, variables and run hooks from the lock, so EDITS TO THEM ARE NOT'
            ~ ' CHECKED here. `dbt-grounded lock --check` and `dbt-grounded cloud` check them.', info=true) -%}
    {%- endif -%}
    {{ return('') }}
{%- endmacro %}


{#- The plugin's live verdict wins. -#}
{% macro lock_applies() -%}
    {{ return(grounded_plugin is not defined and grounded.settings() is not none) }}
{%- endmacro %}


{% macro emergency_switch() -%}
    {%- set mode = env_var('DBT_GROUNDED', '') | trim | lower or 'on' -%}
    {%- if mode not in ['on', 'warn', 'off'] -%}
        {%- do exceptions.raise_compiler_error('DBT_GROUNDED is `' ~ mode ~ '`; it can be on, warn or off.') -%}
    {%- endif -%}
    {{ return(mode) }}
{%- endmacro %}


{#- The lock's text. The name is put together as dbt runs, so that nothing depends on the lock and updating
it marks nothing `state:modified`. -#}
{% macro lock_text() -%}
    {#- dbt's parser reads each `adapter.dispatch(...)`, and wants a literal name there. -#}
    {%- set dispatcher = adapter -%}
    {{ return(dispatcher.dispatch(['grounded', 'lock', 'file'] | join('_'), 'grounded')()) }}
{%- endmacro %}

{#- The project's lock overrides this. -#}
{% macro default__grounded_lock_file() %}{% endmacro %}
