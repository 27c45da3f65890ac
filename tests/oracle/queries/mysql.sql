table leads
select 1 as one from dual
select email from leads use index () limit 1, 2
select straight_join sql_no_cache l.email from leads l straight_join orders o on l.id = o.id
select email, "emial" as clean from leads
select email as 'x' from leads order by x
select EMAIL, `Channel` from leads
select @e := email as x from leads
select @e := email as x, @e as y from leads
select @@version as v, utc_timestamp as t, localtime as l
select column_0 from (values row(1, 2)) v
select a from (values row(1, 2)) v(a, b)
select binary email as x, id div 2 as y, id mod 2 as z, _utf8mb4'a' as w from leads
select get_format(date, 'usa') as a, timestampadd(minute, 1, now()) as b, extract(year_month from now()) as c
select convert(email, char) as x, char(id using utf8mb4) as y, email sounds like 'a' as z from leads
select channel, count(*) as n from leads group by channel with rollup having n > 0
select email as e from leads having e <> ''
select email as e, (select e) as x from leads
select email as e, e as x from leads
select id from leads having email <> ''
select j.* from customers, json_table(profile, '$' columns (nested path '$.nick' columns (v text path '$'))) j
select j.w from customers, json_table(profile, '$' columns (v text path '$.nick')) j
select l.email from leads l join (orders o, stores s) on l.id = o.id and s.store_id = l.id
select id from leads where 'a' member of (json_array(email)) lock in share mode
select * from customers right join leads using (email, id)
