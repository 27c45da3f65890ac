-- Empty versions of the Redshift system views and functions that dbt-redshift reads.
set allow_system_table_mods = on;

create view pg_catalog.svv_external_columns as
select 0 as columnnum, '' as schemaname, '' as tablename, '' as columnname, '' as external_type
where false;

create function pg_get_late_binding_view_cols() returns setof record
language sql as 'select null::name, null::name, null::name, null::varchar, 0 where false';

create function getdate() returns timestamp language sql as 'select localtimestamp';
