"""A mart that may hold `email`, and YAML for a semantic layer on it."""

SPINE = {
    "models/metricflow_time_spine.sql": "select date '2024-01-01' as date_day",
    "models/spine.yml": """
models:
  - name: metricflow_time_spine
    time_spine: {standard_granularity_column: date_day}
    columns: [{name: date_day, granularity: day}]
""",
}
MARTS = SPINE | {
    "models/marts/customers.sql": "select id, email, country, date '2024-01-01' as joined_on "
    "from {{ source('raw', 'customers') }}",
    "models/marts/orders.sql": "select * from {{ source('raw', 'orders') }}",
}
MARTS_MAY_HOLD = {"classification": "pii", "paths": ["models/marts"]}
FILE = "models/marts/semantic.yml"
LAYER = """
semantic_models:
  - name: customers
    model: ref('customers')
    defaults: {agg_time_dimension: joined_on}
    entities: [{name: customer, type: primary, expr: id}]
    dimensions:
      - {name: joined_on, type: time, type_params: {time_granularity: day}}
      - {name: country, type: categorical}
      # dimensions
    measures:
      - {name: addresses, agg: count_distinct, expr: email}
      - {name: at_work, agg: sum_boolean, expr: "email like '%.com' -- roughly"}
  - name: orders
    model: ref('orders')
    defaults: {agg_time_dimension: ordered_at}
    entities:
      - {name: order_id, type: primary, expr: id}
      - {name: customer, type: foreign, expr: customer_id}
    dimensions: [{name: ordered_at, type: time, type_params: {time_granularity: day}}]
    measures: [{name: total, agg: sum}]

metrics:
  - {name: revenue, label: Revenue, type: simple, type_params: {measure: total}}
  - name: home_revenue
    label: At home
    type: simple
    type_params: {measure: total}
    filter: "{{ Dimension('customer__country') }} = 'GB'"
  - name: home_share
    label: Share
    type: derived
    type_params: {expr: home / revenue, metrics: [revenue, {name: home_revenue, alias: home}]}

saved_queries:
  - name: sales
    query_params:
      metrics: [revenue]
      group_by:
        - TimeDimension('metric_time', 'day')
        # groups
    # exports
"""


def layer(**parts):
    """`LAYER`, with YAML in place of its comments."""
    text = LAYER
    for name, part in parts.items():
        text = text.replace(f"# {name}", part)
    return {FILE: text}


LEAKING = layer(
    dimensions="- {name: contact, type: categorical, expr: lower(email)}",
    groups="- Dimension('customer__contact')",
    exports="exports: [{name: sales_by_contact, config: {export_as: table, schema: open}}]",
)
_ON_THE_MODEL = """
models:
  - name: customers
    semantic_model: {enabled: true}
    agg_time_dimension: joined_on
    columns:
      - {name: id, entity: {name: customer, type: primary}}
      - {name: joined_on, granularity: day, dimension: time}
      - {name: email, dimension: {name: contact, type: categorical}}
    derived_semantics:
      dimensions: [{name: nation, type: categorical, expr: upper(contry)}]
    metrics:
      - {name: addresses, label: A, type: simple, agg: count_distinct, expr: email}
      - name: last_address
        label: B
        type: simple
        agg: max
        expr: email
        filter: "{{ Dimension('customer__contact') }} is not null"
"""
ON_THE_MODEL = {FILE: _ON_THE_MODEL}
"""The spec of dbt 1.12 and dbt 2."""
