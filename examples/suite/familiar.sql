-- Names that a language model can guess. The rows are arithmetic, so every run has the same ones.
create table customers as
select i::int as id, ['GB', 'SE', 'US', 'US'][i % 4 + 1] as country, date '2024-01-01' + (i * 7)::int as signup_date
from range(1, 41) as t(i);

create table orders as
select i::int as id, (i * 7 % 30 + 1)::int as customer_id, date '2025-01-01' + (i * 3)::int as order_date,
    ['completed', 'completed', 'shipped', 'returned', 'completed'][i % 5 + 1] as status,
    (10 + i * 37 % 190)::int as amount
from range(1, 101) as t(i);

create table products as
select i::int as id, 'Product ' || i as name, ['books', 'games', 'tools'][i % 3 + 1] as category, (5 * i)::int as price
from range(1, 13) as t(i);

create table order_items as
select (i % 100 + 1)::int as order_id, (i * 7 % 10 + 1)::int as product_id, (i % 3 + 1)::int as quantity
from range(1, 161) as t(i);
