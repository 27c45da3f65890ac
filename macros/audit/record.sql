{#- The package's on-run-end hook, which dbt also runs after a failure. It stores what the plugin found. -#}
{% macro record_audit(results) -%}
    {%- if not grounded.is_writing() or grounded_plugin is not defined or not grounded.audit_enabled() -%}
        {{ return('') }}
    {%- endif -%}
    {%- set report = grounded_plugin.report() -%}
    {%- if not report.models and grounded_plugin.mode == 'on' -%}
        {{ return('') }}
    {%- endif -%}
    {%- set allow = grounded.listed(grounded.settings().get('allow')) -%}
    {%- set built = {} -%}
    {%- for result in results if result.status | string in ['success', 'partial success'] -%}
        {%- do built.update({result.node.unique_id: true}) -%}
    {%- endfor -%}

    {%- set findings, waivers, replaced = [], [], {} -%}
    {%- for model in report.models -%}
        {%- set about = {'model_id': model.id, 'model_name': model.name, 'relation_name': model.relation} -%}
        {%- for finding in model.findings -%}
            {%- do findings.append(dict(finding, rule_name=finding.rule, file_path=model.file, **about)) -%}
        {%- endfor -%}
        {%- for waived in model.waived -%}
            {%- set entry = allow[waived.by[6:-1] | int] if waived.by.startswith('allow[') else {} -%}
            {%- do waivers.append(dict(waived, rule_name=waived.rule, waived_by=waived.by, reason=entry.get('reason'),
                owner=entry.get('owner'), expires=entry.get('expires'), **about)) -%}
        {%- endfor -%}
        {#- A model that was refused still holds what it held before. dbt builds no semantic model or metric. -#}
        {%- if model.id in built or model.id.split('.')[0] in ['semantic_model', 'metric']
            or (model.id.startswith('saved_query.') and model.status in ['pass', 'warn']) -%}
            {%- do replaced.update({model.id: true}) -%}
        {%- endif -%}
    {%- endfor -%}

    {%- set run = dict(grounded_plugin.provenance(), run_id=invocation_id,
        started_at=run_started_at.strftime('%Y-%m-%d %H:%M:%S.%f')) -%}
    {%- set columns = grounded_plugin.columns() | selectattr('model_id', 'in', replaced) | list -%}
    {%- set statuses = report.models | map(attribute='status') | list -%}
    {%- do grounded.store_audit('grounded_findings', run, findings) -%}
    {%- do grounded.store_audit('grounded_waivers', run, waivers) -%}
    {%- do grounded.store_audit('grounded_sensitive_columns', run,
        columns | rejectattr('standing', 'eq', 'declassified'), replaced) -%}
    {%- do grounded.store_audit('grounded_declassified_columns', run,
        columns | selectattr('standing', 'eq', 'declassified'), replaced) -%}
    {#- Last, so that a run which is listed is complete. -#}
    {%- do grounded.store_audit('grounded_runs', run, [{
        'command': flags.WHICH, 'target_name': target.name, 'mode': grounded_plugin.mode, 'status': report.status,
        'models': statuses | length, 'passed': statuses.count('pass'), 'warned': statuses.count('warn'),
        'failed': statuses.count('fail'), 'unverified': statuses.count('unverified'),
        'catalog_name': report.catalog, 'notices': report.notices | join('\n'),
    }]) -%}
    {{ return('') }}
{%- endmacro %}


{#- Adds rows to an audit table, each with the values in `run`. Then it deletes the older rows of the models in
`replaced`. -#}
{% macro store_audit(table, run, rows, replaced=[]) -%}
    {%- set node = graph.nodes.get('model.grounded.' ~ table) -%}
    {%- if not node -%}
        {{ return('') }}
    {%- endif -%}
    {%- set columns = grounded.audit_columns(table) -%}
    {%- set relation = api.Relation.create(node.database, node.schema, node.alias, type='table') -%}
    {%- set statements = [] -%}
    {#- A run need not select the audit models to be recorded. -#}
    {%- if not load_relation(relation) -%}
        {%- if not adapter.check_schema_exists(node.database, node.schema) -%}
            {%- do create_schema(relation) -%}
        {%- endif -%}
        {%- do statements.append('create table ' ~ relation ~ ' (' ~ columns.items() | map('join', ' ') | join(', ') ~ ')') -%}
    {%- else -%}
        {#- A table that an earlier release created lacks the newer columns. -#}
        {%- set present = adapter.get_columns_in_relation(relation) | map(attribute='name') | map('lower') | list -%}
        {%- set add = ' add ' if target.type in ['fabric', 'sqlserver'] else ' add column ' -%}
        {%- for name, type in columns.items() if name not in present -%}
            {%- do statements.append('alter table ' ~ relation ~ add ~ name ~ ' ' ~ type) -%}
        {%- endfor -%}
    {%- endif -%}

    {%- for batch in rows | batch(200) -%}
        {%- set sql -%}
            insert into {{ relation }} ({{ columns | join(', ') }}) values
            {%- for row in batch %} (
                {%- for name in columns -%}
                    {{ grounded.audit_value(run.get(name, row.get(name))) }}{{ ', ' if not loop.last }}
                {%- endfor -%}
            ){{ ',' if not loop.last }}
            {%- endfor -%}
        {%- endset -%}
        {%- do statements.append(sql) -%}
    {%- endfor -%}
    {%- for batch in replaced | batch(1000) -%}
        {%- set sql -%}
            delete from {{ relation }} where run_id <> {{ grounded.literal(invocation_id) }} and model_id in (
            {%- for id in batch %}{{ grounded.literal(id) }}{{ ', ' if not loop.last }}{% endfor %})
        {%- endset -%}
        {%- do statements.append(sql) -%}
    {%- endfor -%}

    {%- for sql in statements -%}
        {%- call statement('grounded_audit') %}{{ sql }}{% endcall -%}
    {%- endfor -%}
    {%- if statements -%}
        {%- do adapter.commit() -%}
    {%- endif -%}
{%- endmacro %}


{% macro audit_value(value) -%}
    {%- if value is none or value is number -%}
        {{ return(grounded.literal(value)) }}
    {%- endif -%}
    {%- set text = value | join(', ') if value is sequence and value is not string else value | string -%}
    {{ return(grounded.literal(text[:4000] | replace('\x00', '') or none)) }}
{%- endmacro %}
