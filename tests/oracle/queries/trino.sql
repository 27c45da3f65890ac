table leads
select address.* from customers
select address.* as (a, clean) from customers
select l.* as (a, b, clean) from leads l
select (row(email, id)).* from leads
select leads.id from leads join orders using (id)
select o.* from leads l join orders o using (id)
select street, city as clean from customers, unnest(array[address])
select t.* from customers, unnest(phones, array[1]) t(a, b)
select _col0 from (select upper(email) from leads)
select 1, upper(email), address.city from customers
select cast(address as row(city varchar, street varchar)).city from customers
select a.city from (select address as a from stores union all select row('a', email) from leads)
select * from (values 1, 2) t(a)
select * from table(exclude_columns(input => table(leads), columns => descriptor(channel)))
select sequential_number from table(sequence(start => 1, stop => 2))
select json_query(json_format(profile), 'lax $.nick') as x, json_object('a': email) as y from customers
select transform_values(map(array[1], array[2]), (k, v) -> email) as x from leads
select current_catalog, current_schema, current_path, localtime as t
select * from leads tablesample bernoulli (100)
select * from leads match_recognize (order by id measures first(a.email) as e all rows per match pattern (a) define a as true)
select * from leads match_recognize (order by id measures first(a.emial) as e pattern (a) define a as true)
select * from leads match_recognize (order by id measures u.email as e pattern (a b) subset u = (a, b) define b as id > prev(id))
select e over w as x from leads window w as (order by id measures last(email) as e rows between current row and unbounded following pattern (a) define a as true)
with recursive t(a, b, n) as (select channel || '', email || '', 1 from leads union all select b, a, n + 1 from t where n < 2) select a from t
with function shout(s varchar) returns varchar return upper(s) select shout(email) as x from leads
