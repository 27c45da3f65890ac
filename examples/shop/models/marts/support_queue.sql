select
    order_id,
    ordered_on,
    email_address as reply_to
from {{ ref('stg_orders') }}
join {{ ref('stg_customers') }} using (customer_id)
where status = 'returned'
