select
    country,
    count(distinct email_address) as buyers,
    sum(total) as revenue
from {{ ref('stg_orders') }}
join {{ ref('stg_customers') }} using (customer_id)
group by country
