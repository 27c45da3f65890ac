table leads
from leads select email
select address.* from customers
select c.address.* from customers c
select * except (address.street, name, email, phones, profile) from customers
select * except (emial) from leads
select struct(*) as x, concat_ws(',', *) as y from leads
select struct(email, id).email as x, struct(upper(email)).col1 as y from leads
select explode(phones) from customers
select posexplode(phones) from customers
select posexplode(phones) as (clean, p) from customers
select explode(map('a', email)) from leads
select inline(array(address)) from customers
select stack(2, email, channel) from leads
select stack(1, email, channel) as (a, b) from leads
select json_tuple(profile, 'nick') from customers
select t.nick from customers lateral view json_tuple(profile, 'nick') t as nick
select a.city as clean, a.street from customers lateral view explode(array(address)) as a
select item from customers lateral view explode(fones) t as item
select from_json(profile, 'nick string').nick from customers
select parse_json(profile):nick::string from customers
select id from range(3)
select col1, col2 from values (1, 2)
select a from values (1), (2) as t(a)
select col from explode(array(1))
select /*+ broadcast(o) */ l.email from leads l join orders o using (id)
select email from leads distribute by id sort by channel
select email from leads cluster by emial
select * from leads tablesample (100 percent)
select * from leads pivot (max(email) for channel in ('a', 'b'))
select * from leads pivot (max(email) as e, count(id) as n for channel in ('a' as p))
select * from leads pivot (max(email) for (id, channel) in ((1, 'a') as p))
select * from leads unpivot (v for k in (email, channel))
select identifier('email') from identifier('leads')
select email as e, upper(e) as u from leads
select email as e, "e" as clean from leads
select date_add(day, 1, current_date) as a, datediff(month, current_date, current_date) as b
select zip_with(phones, phones, (a, b) -> a || b) as x from customers
select transform_values(map(1, 2), (k, v) -> email) as x from leads
select arrays_zip(phones, array(1))[0].phones as x from customers
select a.city from (select address as a from stores union all select named_struct('a', 'a', 'b', email) from leads)
select cast(address as struct<city: string, street: string>).city as x from customers
select channel, grouping_id() as g from leads group by channel with rollup
select spark_catalog.shop.leads.email from leads
from leads |> where id > 0 |> extend upper(email) as u |> drop email
from leads |> set channel = email |> select channel
from leads |> select id |> where email is not null
from leads |> aggregate max(email) as m group by channel
from leads |> as l |> join orders o using (id) |> select l.email, o.ship_name
from stores |> select email |> union all select email from leads
select id, email from (select id, id, email from leads) t
select channel, email from (select distinct(l.*) from leads l) t
select t.gold from (select 'gold' from leads) t
select from from (select email as `from` from leads) t where from > ''
select k as clean, v from leads lateral view inline(array(named_struct('a', 'e', 'b', email))) t as k, v
select k as clean, v from leads lateral view inline(array(struct('e', email))) t as k, v
select z.phones as p from (select explode(arrays_zip(phones, array(country))) as z from customers) t
