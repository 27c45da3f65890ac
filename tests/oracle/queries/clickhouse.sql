from leads select email
select upper(e) as u, email as e from leads
select email as channel, channel as x from leads
select (email as e) || e as x from leads
select e from leads where (email as e) <> ''
with email as e select e from leads
with (select max(email) from leads) as e select e from stores
with 1 as one select one from (select one from leads)
with (v -> upper(v)) as shout select shout(email) as x from leads
select p from customers array join phones as p
select phones, id from customers left array join phones
select a.city as clean, n from customers array join [address] as a, [1] as n
select p from customers array join fones as p
select address.* from customers
select untuple(address) from customers
select tuple(email, id).1 as x from leads
select phones.size0 as n from customers
select columns('mail') from leads
select columns(id, email) from leads
select * except email from leads
select * except ('mail') from leads
select * except (emial) from leads
select * replace (email as channel) from leads
select * except (id) apply (upper) from leads
select columns('mail') apply (v -> upper(v)) from leads
select * from leads l join customers c on l.id = c.id
select email from leads order by id limit 1 by channel
select email from leads limit 1 by chanel
select channel, count() as clean from leads group by channel with totals settings max_threads = 1
select id from leads order by id with fill step 1
select email from leads where id global in (select id from orders)
with ids as (select id from orders) select email from leads where id in ids
select number from numbers(2)
select number from system.numbers limit 1
select dummy
select * from view(select email from leads)
select * from merge('shop', '^leads$')
select _table from leads
select * from values('a Int8, b String', (1, 'a'))
select quantile(0.5)(id) as q, topK(2)(email) as t, uniq(email) as clean from leads
select o.ship_name from leads l left semi join orders o on l.id = o.id
select * from leads l paste join stores s
select dateDiff(day, today(), today()) as d, toStartOfInterval(now(), interval 1 hour) as h
