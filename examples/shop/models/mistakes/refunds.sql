select order_id, sum(amount) as refunded
from raw.refunds
group by order_id
