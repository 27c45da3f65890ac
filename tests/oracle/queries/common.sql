-- One query a line, valid or not: the engine says which. An output whose name starts with `clean` must be clean.
select email from customers c join leads l on c.id = l.id
select id from customers join leads using (id)
select customers.id from customers c
select shop.customers.email from shop.customers
select shop.customers.email from customers
select other.customers.email from customers
select c.email from customers c, (select c.id) d
select email as clean from stores where exists (select 1 from leads where leads.email <> stores.email)
select (select max(email) from stores) as clean from customers
select (select max(email) from orders) as x from customers limit 1
select (select email from orders limit 1) as x from customers
select country as email, email as y from customers
select country as clean from customers order by email
select country as email from customers order by upper(email)
select count(email) as clean from customers having max(email) is not null
select id as clean from customers union select store_id from stores order by store_id
select email as clean from stores except select email from customers
select 'a#1#' as x intersect select email from customers
(select email from stores) union all (select email from leads order by id limit 2) order by email
select * from ((select email from leads) union all (select name from customers)) u
select * from (customers c join leads l on c.id = l.id)
select l.email from (customers c join leads l on c.id = l.id) join orders o on o.id = l.id
select c.email from customers c join leads l join orders o on o.id = l.id on c.id = l.id
select c.email from customers c join leads l on o.id = l.id join orders o on o.id = c.id
select email from stores right join leads using (email)
select email from stores full join leads using (email)
select email as clean from stores left join leads using (email)
select * from stores right join leads using (email)
with leads as (select * from leads) select email from leads
with leads as (select email from stores) select email from shop.leads
with leads as (select email from stores) select email as clean from leads
with a as (select * from b), b as (select * from leads) select * from a
with a as (select * from leads) select * from (with a as (select email as clean from stores) select * from a) t
select * from (with a as (select * from leads) select * from a) t, a
with unused as (select emial from leads) select 1 as one
select sum(id) over w as clean from leads window w as (partition by email order by id)
select sum(id) over w as x from leads window w as (partition by emial)
select max(email) over (w rows unbounded preceding) as x from leads window w as (order by id)
select count(*) as clean, email is null as clean_too from leads group by email
select channel as clean, grouping(channel) as g from leads group by grouping sets ((channel), (email))
select id from leads group by cube (id, emial)
select id from leads where (id, email) in (select id, emial from customers)
select case when email is null then 'none' else 'some' end as clean from leads
select current_date as d, current_timestamp as t, current_user as u
select cast(id as decimal(10, 2)), leads.email, (channel) from leads
select id from leads order by id fetch first 2 rows only
select id from leads limit (select max(ident) from orders)
select * from (select email, email from leads) t
select email from (select email, channel as email from leads) t
select t.* from (select 1 as one) s
select date '2024-01-01' + interval '1' day as d from leads
select email as "a.b" from leads
select "a.b" from (select email as "a.b" from leads) t
select count(*) as n from leads having n > 0
select email as e from leads where e is not null
select upper(email) as e from leads group by e
select 1 as id from customers c join leads l on c.id = l.id order by id
select c.id from customers c join leads l on c.id = l.id order by id
select c.id from customers c join leads l on c.id = l.id group by id
select /* emial */ email /* from nowhere */ from leads -- join nothing
select table_name from information_schema.tables limit 1
