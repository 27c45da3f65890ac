select leads from leads
select customers.address.* from customers
select c.* except (email, name), email as contact from customers c
select * from (select as struct id as clean, email from leads)
select p, n as clean from customers c, c.phones p with offset n
select p from customers, unnest(phones) p
select street, city as clean from customers, unnest([address])
select id as clean, email from leads full outer union all by name select 1 as id, 'a' as other
select email as x, x from leads
select email as x from leads where x > ''
select email as x from leads group by x having x > '' order by x
select upper(email) as email from leads qualify row_number() over (order by email) = 1
from leads |> aggregate count(email) as clean, max(email) as contact group by channel
from leads |> set email = 'a' |> select email as clean
from leads |> with c as (select 1 as clean) |> cross join c |> select email, clean
from leads |> rename email as contact |> select email
select regexp_contains(cast(channel as bytes), rb'a+') as clean from leads
select any_value(channel having max email) as clean from leads
select sum(case when email like 'a%' then 1 else 0 end) as clean from leads
