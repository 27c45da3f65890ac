{#- Those whom the node's `grants` lets read it, and whom its entry in the lock was not verified for.

Roles differ by target, so `grants` has no fingerprint. The entry lists the names for everyone that the node may be
granted to, and its `readers` if the policy limits those. The patterns are those of project/access.py. -#}
{% macro unverified_grantees(node, line) -%}
    {%- set found = [] -%}
    {%- for privilege, grantees in ((node.get('config') or {}).get('grants') or {}).items()
        if modules.re.findall('(?i)select|all|owner|read|viewer|editor|admin|control', privilege)
        and 'metadata' not in privilege | lower -%}
        {%- for grantee in grounded.listed(grantees) -%}
            {%- set name = (grantee | string | trim).strip('"`') | lower -%}
            {%- if modules.re.findall('^(?:\\w+:)?(?:public|all|users|account users|allusers|allauthenticatedusers)$', name) -%}
                {%- do found.extend([] if name in line.get('everyone', []) else [name]) -%}
            {%- elif 'readers' in line and name not in line.readers -%}
                {%- do found.append(name) -%}
            {%- endif -%}
        {%- endfor -%}
    {%- endfor -%}
    {{ return(found) }}
{%- endmacro %}
