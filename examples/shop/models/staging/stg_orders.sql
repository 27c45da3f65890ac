select
    id as order_id,
    customer_id,
    ordered_on,
    status,
    total_cents / 100 as total
from {{ source('raw', 'orders') }}
