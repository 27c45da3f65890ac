with spending as (
    select customer_id, count(*) as orders, sum(total) as lifetime_value
    from {{ ref('stg_orders') }}
    where status != 'returned'
    group by customer_id
)

select
    customer_id,
    mask_email(email_address) as masked_email,
    country,
    coalesce(orders, 0) as orders,
    coalesce(lifetime_value, 0) as lifetime_value
from {{ ref('stg_customers') }}
left join spending using (customer_id)
