select
    id as customer_id,
    full_name,
    lower(email) as email_address,
    country
from {{ source('raw', 'customers') }}
