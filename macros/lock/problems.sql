{#- A {name, reason} for each of these nodes, and each run hook, that has no current, passing lock entry.
`store_failures` is dbt's flag, which makes each test write a table. -#}
{% macro lock_problems(ids, store_failures=false) -%}
    {%- set nodes, gated, seeds = {}, [], [] -%}
    {%- do nodes.update(graph.nodes) -%}
    {%- do nodes.update(graph.sources) -%}
    {%- set semantic_layer = grounded.semantic_layer() -%}
    {%- do nodes.update(semantic_layer) -%}
    {%- for id, node in nodes.items() if node.resource_type == 'operation' -%}
        {%- if node.raw_code.split() | join not in ['{{grounded.enforce_lock()}}', '{{grounded.record_audit(results)}}'] -%}
            {%- do gated.append(id) -%}
        {%- endif -%}
    {%- endfor -%}
    {%- for id in ids | sort if id in nodes and id not in semantic_layer and id != 'test.grounded.grounded_lock' -%}
        {%- set node = nodes[id] -%}
        {%- set stores = node.config.get('store_failures') -%}
        {%- if node.resource_type in ['model', 'snapshot']
            or (node.resource_type == 'seed' and (grounded.hooks_of(node) or node.config.get('sql_header')))
            or (node.resource_type == 'test' and (stores or (store_failures and stores is none))) -%}
            {%- do gated.append(id) -%}
        {%- elif node.resource_type == 'seed' -%}
            {%- do seeds.append(id) -%}
        {%- endif -%}
    {%- endfor -%}
    {%- do gated.extend(grounded.semantic_layer_on(ids, semantic_layer)) -%}
    {%- if not gated and not seeds -%}
        {{ return([]) }}
    {%- endif -%}

    {%- set settings, text = grounded.settings(), grounded.lock_text() | trim -%}
    {%- set lock = fromjson(text, 'unreadable') if text else none -%}
    {%- set unusable = grounded.why_lock_is_unusable(text, lock, settings) -%}
    {#- A seed without hooks is gated only if the lock says that it fails, now or later, or has not verified its grants. -#}
    {%- for id in seeds if lock is mapping and (grounded.unverified_grantees(nodes[id], lock.get(id, {}))
        or (id in lock and (lock[id].status != 'pass' or 'expires' in lock[id]))) -%}
        {%- do gated.append(id) -%}
    {%- endfor -%}
    {%- set reasons = {} if unusable else grounded.lock_reasons(gated, nodes, lock, settings) -%}
    {%- set problems = [] -%}
    {%- for id in gated if unusable or id in reasons -%}
        {%- do problems.append({'name': grounded.short_name(id), 'reason': unusable or reasons[id]}) -%}
    {%- endfor -%}
    {{ return(problems) }}
{%- endmacro %}


{% macro semantic_layer() -%}
    {%- set definitions = {} -%}
    {%- for section in ['semantic_models', 'metrics', 'saved_queries'] -%}
        {%- do definitions.update(graph.get(section) or {}) -%}
    {%- endfor -%}
    {{ return(definitions) }}
{%- endmacro %}


{#- The definitions that are among these ids or are built on them. dbt runs no semantic model or metric, but a job
that builds their model publishes them. -#}
{% macro semantic_layer_on(ids, definitions) -%}
    {%- set children = {} -%}
    {%- for id, node in definitions.items() -%}
        {%- for parent in node.depends_on.nodes -%}
            {%- do children.update({parent: children.get(parent, []) + [id]}) -%}
        {%- endfor -%}
    {%- endfor -%}
    {{ return(grounded.reach(ids | list, children) | select('in', definitions) | sort if definitions else []) }}
{%- endmacro %}


{% macro short_name(id) -%}
    {%- set kind, name = id.split('.')[0], id.split('.')[2:] | join('.') -%}
    {{ return(kind ~ ':' ~ name if kind in ['semantic_model', 'metric', 'saved_query'] else name) }}
{%- endmacro %}


{% macro why_lock_is_unusable(text, lock, settings) -%}
    {%- if not text -%}
        {{ return('`vars.grounded` is set, but there is no lock, and the dbt-grounded plugin is not installed') }}
    {%- elif lock is not mapping or 'version' not in lock or 'policy' not in lock or 'everywhere' not in lock -%}
        {{ return('the lock cannot be read, as after a merge conflict') }}
    {%- elif lock.version != 1 -%}
        {{ return('the lock has format ' ~ lock.version ~ ', which needs a later release of the `grounded` package') }}
    {%- elif lock.policy != grounded.policy_digest(settings) -%}
        {{ return('the policy in `vars.grounded` has changed') }}
    {%- endif -%}
    {%- set limits = settings.get('lock') or {} -%}
    {%- if limits is not mapping or limits.keys() | reject('eq', 'max_age_days') | list -%}
        {{ return('`vars.grounded.lock` takes only `max_age_days`') }}
    {%- elif limits.get('max_age_days') is not none -%}
        {%- set days = render(limits.max_age_days | string) | int -%}
        {%- set oldest = (run_started_at - modules.datetime.timedelta(days=days)).strftime('%Y-%m-%d') -%}
        {%- if lock.get('checked', '') < oldest -%}
            {{ return('the lock was not checked against DataHub in the last ' ~ days ~ ' days') }}
        {%- endif -%}
    {%- endif -%}
    {{ return('') }}
{%- endmacro %}


{#- For each gated node whose entry is stale or failing, the reason. -#}
{% macro lock_reasons(gated, nodes, lock, settings) -%}
    {%- set parents, children = {}, {} -%}
    {%- for id, node in nodes.items() if id in lock -%}
        {%- set known = [] -%}
        {%- for parent in (node.get('depends_on') or {}).get('nodes', []) | list + lock[id].get('reads', []) -%}
            {%- if not parent.startswith('function.') -%}
                {%- do known.append(parent) -%}
                {%- do children.update({parent: children.get(parent, []) + [id]}) -%}
            {%- endif -%}
        {%- endfor -%}
        {%- do parents.update({id: known}) -%}
    {%- endfor -%}

    {%- set selectors = [] -%}
    {%- for entry in grounded.listed(settings.get('allow')) if entry is mapping -%}
        {%- do selectors.extend(entry.keys() | list) -%}
    {%- endfor -%}
    {%- set edits = grounded.edits_since(lock) -%}
    {%- set stale = {} -%}
    {%- for id in grounded.reach(gated, parents) -%}
        {%- set line = lock.get(id) -%}
        {%- if not line and id.startswith('test.') -%}
            {%- do stale.update({id: 'stores its failures and is not in the lock, which takes `store_failures` only from config'}) -%}
        {%- elif not line -%}
            {%- do stale.update({id: 'is not in the lock'}) -%}
        {%- elif id not in nodes -%}
            {#- dbt 2 leaves run hooks out of the graph. -#}
            {%- do stale.update({} if id.startswith('operation.') else {id: 'is gone'}) -%}
        {%- elif line.own != grounded.node_digest(nodes[id], selectors)
            or ('checksums' in line and nodes[id].checksum.checksum not in line.checksums) -%}
            {%- do stale.update({id: 'has changed since the lock was written'}) -%}
        {%- elif line.seal != grounded.seal(line, parents[id], lock) -%}
            {%- do stale.update({id: 'was locked with other parents, macros or policy than the lock now has'}) -%}
        {%- elif edits and nodes[id].resource_type != 'source' -%}
            {%- for key in line.get('uses', []) + lock.everywhere + ['new'] if key in edits -%}
                {%- do stale.update({id: 'depends on ' ~ edits[key]}) -%}
                {%- break -%}
            {%- endfor -%}
        {%- endif -%}
    {%- endfor -%}

    {%- set below = grounded.reach(stale.keys() | list, children) -%}
    {%- set today, reasons = run_started_at.strftime('%Y-%m-%d'), {} -%}
    {%- for id in gated -%}
        {%- if id in stale -%}
            {%- do reasons.update({id: 'it ' ~ stale[id]}) -%}
        {%- elif id in below -%}
            {%- do reasons.update({id: 'its ancestor `' ~ grounded.short_name(below[id]) ~ '` ' ~ stale[below[id]]}) -%}
        {%- elif lock[id].status != 'pass' -%}
            {%- do reasons.update({id: 'it failed: ' ~ lock[id].get('why', '')}) -%}
        {%- elif id in nodes and grounded.unverified_grantees(nodes[id], lock[id]) -%}
            {%- set names = grounded.unverified_grantees(nodes[id], lock[id]) | join(', ') -%}
            {%- do reasons.update({id: 'it is granted to ' ~ names ~ ', which the lock has not verified'}) -%}
        {%- elif lock[id].get('expires', today) < today -%}
            {%- do reasons.update({id: 'it passed by an `allow` or `declassify` entry that expired on ' ~ lock[id].expires}) -%}
        {%- endif -%}
    {%- endfor -%}
    {{ return(reasons) }}
{%- endmacro %}


{#- Every node reachable from `starts`, including those, mapped to the start that it was reached from. -#}
{% macro reach(starts, edges) -%}
    {%- set found, walk = {}, namespace(frontier=starts) -%}
    {%- for id in starts -%}
        {%- do found.update({id: id}) -%}
    {%- endfor -%}
    {#- Jinja has no `while`, and a deep graph would overflow a recursion. -#}
    {%- for _ in range(edges | length) -%}
        {%- set following = [] -%}
        {%- for id in walk.frontier -%}
            {%- for other in edges.get(id, []) -%}
                {%- if other not in found -%}
                    {%- do found.update({other: found[id]}) -%}
                    {%- do following.append(other) -%}
                {%- endif -%}
            {%- endfor -%}
        {%- endfor -%}
        {%- if not following -%}
            {%- break -%}
        {%- endif -%}
        {%- set walk.frontier = following -%}
    {%- endfor -%}
    {{ return(found) }}
{%- endmacro %}
