select orderd_on, count(*) as orders
from {{ ref('stg_orders') }}
group by all
