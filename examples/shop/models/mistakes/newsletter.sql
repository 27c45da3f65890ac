select customer_id, email_address as contact
from {{ ref('stg_customers') }}
