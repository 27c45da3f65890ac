-- Names that only the catalog's descriptions explain.
create schema erp;

create table erp.cstmst as
select i::int as cst_no, ['DE', 'FR', 'FR', 'PL', 'DE'][i % 5 + 1] as ctry_cd, (i % 6 = 0)::int as del_flg
from range(1, 51) as t(i);

create table erp.sohdr as
select i::int as so_no, (i * 11 % 35 + 1)::int as cst_no, date '2024-10-01' + (i * 2)::int as so_dt,
    ['C', 'O', 'C', 'X'][i % 4 + 1] as sts_cd, (20 + i * 53 % 400)::int as net_amt
from range(1, 121) as t(i);

create table erp.itmmst as
select i::int as itm_no, ['A', 'B', 'C', 'A'][i % 4 + 1] as itm_grp, (i * 13 % 7 * 10)::int as oh_qty
from range(1, 16) as t(i);

create table erp.sodtl as
select (i % 120 + 1)::int as so_no, (i * 5 % 12 + 1)::int as itm_no, (i % 4 + 1)::int as ord_qty,
    case when i % 9 = 0 then date '2025-07-01' + i::int end as rtn_dt
from range(1, 201) as t(i);
