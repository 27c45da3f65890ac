table leads
select from leads
select ctid, xmin, tableoid::regclass from leads
select ctid from (select * from leads) l
select * from only leads
select * from leads tablesample system (100) repeatable (1)
select id from leads for update of leads skip locked
select (l).email, (l).channel as clean, (l.*).id from leads l
select email(l) from leads l
select l.row_to_json from leads l
select (address).* from customers
select (c.address).zip from customers c
select address.city from customers
select row(l.*) from leads l
select (row(email, id)).f1 from leads
select (row(channel, email)::place).city from leads
select (a).city from (select address as a from stores union all select row('a', email)::place from leads) t
select * from customers, unnest(array[address]) u
select u.city as clean from customers, unnest(array[address]) u
select p from customers, unnest(phones) p
select p.p from customers, unnest(phones) p
select unnest from customers, unnest(phones)
select p.unnest from customers, unnest(phones) p
select p, ordinality as clean from customers, unnest(phones) with ordinality p
select unnest(phones), generate_subscripts(phones, 1) from customers
select t.* from customers, rows from (unnest(phones), generate_series(1, 2)) t(a, b)
select value from customers, jsonb_array_elements(to_jsonb(phones))
select e, e.value from customers, jsonb_array_elements_text(to_jsonb(phones)) e
select (jsonb_each(profile)).* from customers
select (jsonb_each_text(profile)).value from customers
select r.* from leads, jsonb_populate_record(null::place, jsonb_build_object('city', email)) r
select k from customers, jsonb_object_keys(profile) k
select w from leads, regexp_split_to_table(email, ',') w
select m[1] from leads, regexp_matches(email, '.*') m
select x from leads, upper(email) x
select profile['nick'], jsonb_path_query(profile, '$.nick'), profile - 'a' from customers
select column1, column2 from (values (1, 2)) v
values (1, (select max(email) from leads))
select 1, 'a', true, null, id + 1, upper(email), case when true then 1 end, array[1], row(1) from leads
select 1::int, 'a'::text, (select max(id) from leads), exists (select 1), coalesce(id, 1) from leads
select count(*), max(email), trim(max(email)), extract(year from now()), now() at time zone 'utc' from leads
select upper from (select upper(email) from leads) t
select max from (select max(email) from leads) t
select user, session_user, current_schema, current_catalog, localtime, current_role
select j.id from customers join leads using (id) as j
select j.channel, j.name from (customers join leads using (id)) j
select leads.email from (customers join leads using (id)) j
select * from (stores cross join leads) j(a, b, c)
select email as "Email" from leads order by "Email"
select email from (select email as "Email" from leads) t
select "Email" as clean, email from (select channel as "Email", email from leads) t
select "L".email from leads L
with recursive a as (select * from b), b as (select * from leads) select * from a
with recursive t(a, n) as (select email, 1 from leads union all select a, n + 1 from t where n < 2) cycle a set looped using path select path, looped from t
with recursive t(a, n) as (select email, 1 from leads union all select a, n + 1 from t where n < 2) search depth first by a set ord select * from t
with gone as (update leads set channel = channel returning email) select * from gone
with gone as (update leads set channel = channel returning emial) select 1 as one
select xmlelement(name person, xmlattributes(email as mail), channel) as x, xmlforest(email, id) as y from leads
select t.* from leads, xmltable('/a' passing xmlelement(name a, email) columns v text path '.') t
select make_interval(days => id) as x, normalize(email, nfc) as y, email collate "C" as z from leads
select id from leads where email operator(pg_catalog.~) 'a' and email similar to '%' and id isnull
select $$emial$$ as a, e'it\'s' as b, u&'d' as c from leads
select id from leads order by email using >
select relname from pg_class limit 1
select query_to_xml('select email from leads', true, true, '') as x
select table_to_xml('leads', true, true, '') as x
select id as x from leads order by x + 1
select id as x from leads group by x having x > 0
with recursive a as (with a as (select email from leads) select name from stores union select email from a) select name from a
