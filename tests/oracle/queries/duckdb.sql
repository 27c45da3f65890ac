from leads
select rowid from leads
select rowid from (select * from leads)
select x: email, clean: channel from l: leads
select #2 from leads
select #3 as clean from leads
select * like '%mail' from customers
select * not ilike '%AIL' from leads
select * similar to '(id|email)' from leads
select columns(* exclude (id)) from leads
select columns(['id', 'email']) from leads
select columns(lambda c: c like 'e%') from leads
select columns('(e.*)') as 'x_\1' from leads
select max(columns('email|channel')) from leads
select concat(*columns('email|channel')) as x from leads
select coalesce(unpack(columns('email|channel'))) as x from leads
select id from leads where columns('e.*') is not null
select * exclude (l.email) from leads l join customers c on l.id = c.id
select * exclude (emial) from leads
select * replace (email as chanel) from leads
select * rename email as x from leads
select address.* from customers
select address.* exclude (street) from customers
select c.address.city as clean, shop.c.id from customers c
select memory.shop.customers.address.street from customers
select memory.leads.email from memory.leads
select address.zip from customers
select c.address.city as clean, c.address['street'] from customers c
select unnest(address) from customers
select unnest([address], recursive := true) from customers
select unnest(c) from leads c
select unnest(phones) from customers
select unnest from customers, unnest(phones)
select p.unnest from customers, unnest(phones) p
select p from customers, unnest(phones) p
select t.a.city as clean from customers, unnest([address]) t(a)
select struct_insert(address, e := email).e as x from customers
select struct_update(address, city := email).city as x from customers
select struct_concat(address, {'e': email}).e as x from customers
select struct_pack(email, id).email as x from leads
select row(email, id)[1] as x, (email, id) as y from leads
select (address::struct(city varchar, street varchar)).street as x from customers
select (row(email, channel)::struct(a varchar, b varchar)).a as x from leads
select c.email as clean from (select s as c from stores s)
select c.email, c.id as clean from (select l as c from leads l)
select (case when id = 1 then address else {'street': 'a', 'city': email} end).city as x from customers
select a.city from (select address as a from stores union all select {'street': 'a', 'city': email} from leads)
select a.city from (select address as a from stores union all select {'city': email, 'street': 'a'} from leads)
select list_apply(phones, lambda p: list_apply([1], lambda q: p || q)) as x from customers
select list_transform([1], lambda email: email + 1) as clean from leads
select list_transform([1], lambda v: emial) as x from leads
select [p for p, i in phones if i > 0] as x from customers
select profile.nick as x, profile['nick'] as y, profile->'nick' as z from customers
select j.value from customers, json_each(profile) j
select key, atom, fullkey from customers, json_tree(profile)
select map_values(map([1], [email])) as x, map_keys(map {email: 1}) as y from leads
select range from range(3)
select generate_series from generate_series(1, 3)
select i from range(3) t(j)
select col0, col1 from (values (1, 2))
select valueslist.col0 from (values (1, 2))
select unnamed_subquery.email from (select email from leads)
values (1, 'a'), (2, (select max(email) from leads))
select email_1 from (select email, email from leads)
select id_1, email_1 from (select * from stores s, leads l, customers c)
select * from leads positional join stores
select * from leads l asof join orders o on l.id >= o.id
select * from leads asof join orders using (id)
select o.status from leads l semi join orders o on l.id = o.id
select * from leads using sample 100%
select * from leads tablesample reservoir(3 rows) repeatable (1)
select * from leads order by all
select distinct on (email) channel as clean from leads order by email, id
pivot leads on channel in ('a', 'b') using first(email)
pivot leads on channel in ('a' as p) using first(email) as f, count(*) as clean group by id
pivot leads on emial in ('a') using count(*)
pivot leads on channel in ('a'), id in (1, 2) using first(email)
unpivot leads on columns(* exclude (id)) into name k value v
unpivot leads on email, channel
select * from leads unpivot include nulls ((a, b) for k in ((email, channel) as one))
select * from leads pivot (max(email) for channel in ('a', 'b') group by id)
select email from leads union all by name select name from customers order by name
with recursive t(a, b, n) using key (n) as (select channel, email, id from leads union select b, a, n + 3 from t where n < 4) select a from t
with t as materialized (select email from leads) from t
select * from query_table('leads')
select * from query('select email from leads')
select * from (describe leads)
select min from (summarize leads)
select min_by(email, id, 2) as x, histogram(email) as y, mode(email) as z from leads
select email.upper().lower() as x, emial.upper() as y from leads
select email[1:9] as x, email collate nocase as y, try(email) as z from leads
select id + 1 as n, n + 1 as m, alias.m as o from leads
select email as e, (select e) as x from leads
select max(email) as m from leads having m <> ''
select interval (id) day as x, date_trunc('month', current_date) as y from leads
select datediff(day, current_date, current_date) as x
select user, current_schema, current_catalog, localtimestamp as t, current_role
select column_name from duckdb_columns() limit 1
select relname from pg_catalog.pg_class limit 1
select name from sqlite_master limit 1
select count(l) as clean, count(l.*) as clean_too from leads l
select country[:id] as clean, email[:strpos(email, '@') - 1] as a from customers
select map_values(map {email: country}) as clean, map_keys(map_from_entries([(email, id)])) as a from customers
select distinct (l.*) from leads l
select 1 as n from customers, leads join orders o(a, b) on id = a
select columns('^e') from (select EMAIL, id as e from leads)
select * from leads join customers on true order by id
select l.id from leads l join customers on true order by id + 1
select l.id as id, c.id as id from leads l join customers c on true order by id
select l.email from leads l join customers on true order by email collate nocase
select name from stores intersect from (values (1)) d(id), leads select email
select columns('(em)ail') as '\1' from leads order by upper(em)
select u.* from leads cross join (select name as v from stores) unpivot (item for label in (v)) u
select name from stores group by all union (select email from leads)
