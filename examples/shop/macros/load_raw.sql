{#- Stands in for the tool that loads a real warehouse, and for its masking function. -#}
{% macro load_raw() %}
    create schema if not exists raw;

    create table if not exists raw.customers as
    select
        n as id,
        'Customer ' || n as full_name,
        'customer' || n || '@example.com' as email,
        ['DE', 'FR', 'NL'][n % 3 + 1] as country
    from range(1, 21) as numbers (n);

    create table if not exists raw.orders as
    select
        n as id,
        n % 17 + 1 as customer_id,
        date '2026-01-01' + n::int as ordered_on,
        ['shipped', 'shipped', 'shipped', 'returned'][n % 4 + 1] as status,
        n * 37 % 9000 + 500 as total_cents
    from range(1, 101) as numbers (n);

    create or replace macro mask_email(address) as '***@' || split_part(address, '@', 2);
{% endmacro %}
