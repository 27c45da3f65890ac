{#- The fingerprints in the lock. src/dbt_grounded/commands/lock/fingerprint.py has the same functions in the
same order, with the comments. Changing what either computes needs a new version of the lock's format. -#}

{% macro digest(value) -%}
    {%- set spellings = {'true': 'true', 'yes': 'true', 'on': 'true', 'false': 'false', 'no': 'false',
        'off': 'false', 'none': 'none'} -%}
    {%- set canonical -%}
        {%- for item in [value] recursive -%}
            {%- if item is mapping -%}
                {%- set pairs = [] -%}
                {%- for key, inner in item.items() -%}
                    {%- do pairs.append({'key': key | string, 'value': inner}) -%}
                {%- endfor -%}
                {%- set flat = [] -%}
                {%- for pair in pairs | sort(attribute='key', case_sensitive=true) -%}
                    {%- do flat.extend([pair.key, pair.value]) -%}
                {%- endfor -%}
                ({{ loop(flat) }})
            {%- elif item is not none and item is not string and item is iterable -%}
                [{{ loop(item) }}]
            {%- else -%}
                {%- set text = item | string | replace('\r', '') | trim -%}
                {%- set text = spellings.get(text | lower, text) -%}
                {{ text | length }}:{{ text }}
            {%- endif -%}
        {%- endfor -%}
    {%- endset -%}
    {{ return(local_md5(canonical)[:16]) }}
{%- endmacro %}


{% macro policy_digest(settings) -%}
    {%- set policy = {} -%}
    {%- for key, value in settings.items() if key not in ['audit', 'evidence', 'impact', 'lock', 'write_back'] -%}
        {%- do policy.update({key: value}) -%}
    {%- endfor -%}
    {{ return(grounded.digest(policy)) }}
{%- endmacro %}


{% macro variable_digest(name, declared) -%}
    {%- set values = {'': declared[name]} if name in declared else {} -%}
    {%- for scope, scoped in declared.items() if scoped is mapping and name in scoped -%}
        {%- do values.update({scope: scoped[name]}) -%}
    {%- endfor -%}
    {{ return(grounded.digest(values)) }}
{%- endmacro %}


{% macro node_digest(node, selectors) -%}
    {%- set parts = {'labels': grounded.column_labels(node) if node.get('columns') else none} -%}
    {%- set is_semantic = node.resource_type in ['semantic_model', 'metric', 'saved_query'] -%}
    {%- if 'masking_policy' in selectors and node.get('columns') -%}
        {%- do parts.update({'masks': grounded.column_masks(node)}) -%}
    {%- endif -%}
    {%- if node.resource_type == 'source' -%}
        {%- for key in ['identifier', 'unrendered_database', 'unrendered_schema'] -%}
            {%- do parts.update({key: node.get(key)}) -%}
        {%- endfor -%}
    {%- elif is_semantic -%}
        {%- do parts.update({'definition': grounded.semantic_definition(node)}) -%}
    {%- elif not node.get('test_metadata') -%}
        {%- do parts.update(grounded.outer_config(node)) -%}
        {%- do parts.update({'code': node.get('raw_code')}) -%}
    {%- endif -%}
    {%- if node.package_name == project_name -%}
        {%- do parts.update({'path': node.original_file_path | replace('\\', '/')}) -%}
    {%- endif -%}
    {%- if 'tags' in selectors and not is_semantic -%}
        {%- do parts.update({'tags': node.get('tags', []) | unique(case_sensitive=true) | sort(case_sensitive=true)}) -%}
    {%- endif -%}
    {%- if node.resource_type == 'model' -%}
        {%- do parts.update({'group': node.get('group'), 'access': node.get('access')}) -%}
    {%- endif -%}
    {%- set given = {} -%}
    {%- for key, value in parts.items() if value -%}
        {%- do given.update({key: value}) -%}
    {%- endfor -%}
    {{ return(grounded.digest(given)) }}
{%- endmacro %}


{% macro outer_config(node) -%}
    {%- set code = modules.re.sub('(?s)[{]#.*?#[}]', '', node.get('raw_code') or '') -%}
    {%- set calls = modules.re.findall('(?s)\\bconfig\\s*[(].*?[)]\\s*-?[%}][}]', code) | join(' ') -%}
    {%- set inline = modules.re.findall('(\\w+)["\']?\\s*[=:]', calls | replace('-hook', '_hook')) | list -%}
    {%- set inline = inline + (['sql_header'] if 'set_sql_header' in code else []) -%}
    {%- set written = node.get('unrendered_config') or {} -%}
    {%- set config = {} -%}
    {%- for key in ['alias', 'database', 'delimiter', 'hard_deletes', 'materialized', 'schema',
        'snapshot_meta_column_names', 'sql_header', 'unique_key'] if key in written and key not in inline -%}
        {%- do config.update({key: written[key]}) -%}
    {%- endfor -%}
    {%- for key, hooks in grounded.hooks_of(node).items() -%}
        {%- do config.update({key: hooks[:-1] if key in inline else hooks}) -%}
    {%- endfor -%}
    {{ return(config) }}
{%- endmacro %}


{% macro hooks_of(node) -%}
    {%- set config, found = node.get('config') or {}, {} -%}
    {%- for key, spelling in [('pre_hook', 'pre-hook'), ('post_hook', 'post-hook')] -%}
        {%- set hooks = config.get(spelling) or config.get(key) -%}
        {%- for hook in (grounded.listed(hooks) if hooks else []) -%}
            {%- do found.update({key: found.get(key, []) + [hook if hook is string else hook.sql]}) -%}
        {%- endfor -%}
    {%- endfor -%}
    {{ return(found) }}
{%- endmacro %}


{% macro column_labels(node) -%}
    {%- set labels = {} -%}
    {%- for name, column in node.columns.items() -%}
        {%- set config = column.get('config') or {} -%}
        {%- set tags, meta = [], {} -%}
        {%- set inherited = 'config' in column and 'tags' not in config
            and not grounded.listed(column.get('tags')) | reject('in', node.get('tags', [])) | list -%}
        {%- for some in [not inherited and column.get('tags'), config.get('tags'), column.get('policy_tags')] if some -%}
            {%- do tags.extend([some] if some is string else some) -%}
        {%- endfor -%}
        {%- for some in [column.get('meta'), config.get('meta')] if some -%}
            {%- for key, value in some.items() if value is not mapping -%}
                {%- do meta.update({key: value}) -%}
            {%- endfor -%}
        {%- endfor -%}
        {%- if tags or meta -%}
            {%- do labels.update({name: [tags | unique(case_sensitive=true) | sort(case_sensitive=true), meta]}) -%}
        {%- endif -%}
    {%- endfor -%}
    {{ return(labels) }}
{%- endmacro %}


{% macro column_masks(node) -%}
    {%- set config, masks = node.get('config') or {}, {} -%}
    {%- for name, column in node.columns.items() -%}
        {%- set constraints = (column.get('constraints') or []) | map(attribute='expression') | select | join(' ') -%}
        {%- set used = (['column_mask'] if column.get('column_mask') else [])
            + (['constraint'] if (config.get('contract') or {}).get('enforced')
                and modules.re.findall('(?i)\\bmask(?:ing\\s+policy)?\\s+\\S', constraints) else [])
            + (['policy_tags'] if (config.get('persist_docs') or {}).get('columns') and column.get('policy_tags') else []) -%}
        {%- do masks.update({name: used} if used else {}) -%}
    {%- endfor -%}
    {{ return(masks) }}
{%- endmacro %}


{% macro semantic_definition(node) -%}
    {%- set keys = 'agg agg_time_dimension alias base_measure base_metric conversion_measure conversion_metric
        conversion_type_params cumulative_type_params denominator expr filter group_by measure metric
        metric_aggregation_params metrics name numerator semantic_model type where where_filters where_sql_template'.split() -%}
    {%- set parent = graph.semantic_models.get(node.depends_on.nodes | first | default('')) or {} -%}
    {%- set time = (parent.get('defaults') or {}).get('agg_time_dimension') -%}
    {%- set found, top = [], [] -%}
    {%- for key in ['defaults', 'dimensions', 'entities', 'filter', 'primary_entity', 'query_params', 'type_params']
        if node.get(key) is not none -%}
        {%- do top.append((key, node[key])) -%}
    {%- endfor -%}
    {%- for measure in node.get('measures') or [] -%}
        {%- set metric = (graph.metrics.get('metric.' ~ node.package_name ~ '.' ~ measure.name) or {}).get('type_params', {}) -%}
        {%- if metric.get('measure') or not metric.get('metric_aggregation_params') -%}
            {%- do top.append(('measures', [measure])) -%}
        {%- endif -%}
    {%- endfor -%}
    {%- for place, value in top recursive -%}
        {%- set below = [] -%}
        {%- if value is mapping -%}
            {%- set defaults = {'expr': value.get('name', node.name), 'agg_time_dimension': time} -%}
            {%- for key in keys if value.get(key) is not none and value[key] != defaults.get(key)
                and not (key == 'expr' and place.endswith('metric_aggregation_params')) -%}
                {%- do below.append((place ~ '.' ~ key, value[key])) -%}
            {%- endfor -%}
        {%- elif value is not string and value is iterable -%}
            {%- for item in value if item is not none -%}
                {%- do below.append((place ~ '.' ~ (item.get('name', '') if item is mapping else ''), item)) -%}
            {%- endfor -%}
        {%- else -%}
            {%- do found.append(place ~ '=' ~ grounded.digest(value)) -%}
        {%- endif -%}
        {{- loop(below) -}}
    {%- endfor -%}
    {%- for export in node.get('exports') or [] -%}
        {%- set written, place = {}, [] -%}
        {%- do written.update(node.get('unrendered_config') or {}) -%}
        {%- do written.update(export.get('unrendered_config') or {}) -%}
        {%- for key in ['database', 'schema', 'schema_name', 'alias'] -%}
            {%- do place.append(written.get(key)) -%}
        {%- endfor -%}
        {%- do found.append(export.name ~ '=' ~ grounded.digest(place)) -%}
    {%- endfor -%}
    {{ return(found | sort(case_sensitive=true)) }}
{%- endmacro %}


{% macro seal(line, parents, lock) -%}
    {%- set parts = [line.own, line.facts, line.status, line.get('expires', ''), lock.policy] -%}
    {%- for key in lock.everywhere + line.get('uses', []) -%}
        {%- do parts.append(lock.get(key) or '') -%}
    {%- endfor -%}
    {%- for id in parents | unique(case_sensitive=true) | sort(case_sensitive=true) -%}
        {%- do parts.extend([id, lock[id].facts if id in lock else '']) -%}
    {%- endfor -%}
    {{ return(local_md5(parts | join(' '))[:16]) }}
{%- endmacro %}
