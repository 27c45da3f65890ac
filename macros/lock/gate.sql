{#- The package's on-run-start hook. Where no plugin runs, it stops the run unless every selected node has a
current, passing entry in the lock. -#}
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

    {#- dbt-core runs no hook when nothing is selected, so an empty selection there is `dbt retry`, which does
    not report what it will run. -#}
    {%- set selected = selected_resources or (graph.nodes.keys() | list if grounded.can_read_config() else []) -%}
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
    {%- elif not grounded.can_see_edits() and selected_resources -%}
        {%- do log('dbt-grounded: this dbt hides macros, variables and run hooks from the lock, so EDITS TO THEM ARE NOT'
            ~ ' CHECKED here. `dbt-grounded build`, `lock --check` and `cloud` check them.', info=true) -%}
    {%- endif -%}
    {{ return('') }}
{%- endmacro %}


{#- A live verdict, from the plugin or from `dbt-grounded build`, takes the place of the lock. -#}
{% macro lock_applies() -%}
    {{ return(grounded_plugin is not defined and not env_var('DBT_GROUNDED_VERIFIED', '')
        and grounded.settings() is not none) }}
{%- endmacro %}


{% macro emergency_switch() -%}
    {%- set mode = env_var('DBT_GROUNDED', '') | trim | lower or 'on' -%}
    {%- if mode not in ['on', 'warn', 'off'] -%}
        {%- do exceptions.raise_compiler_error('DBT_GROUNDED is `' ~ mode ~ '`; it can be on, warn or off.') -%}
    {%- endif -%}
    {{ return(mode) }}
{%- endmacro %}


{#- The lock's text. The macro's name is built at run time, so that dbt records no dependency on the lock and
updating it marks nothing `state:modified`. -#}
{% macro lock_text() -%}
    {#- dbt's parser reads each `adapter.dispatch(...)`, and wants a literal name there. -#}
    {%- set dispatcher = adapter -%}
    {{ return(dispatcher.dispatch(['grounded', 'lock', 'file'] | join('_'), 'grounded')()) }}
{%- endmacro %}

{#- The project's lock overrides this. -#}
{% macro default__grounded_lock_file() %}{% endmacro %}
