# dbt-grounded generate --suite examples/suite/suite.yml --model ...
worlds:
  familiar:
    catalog: familiar.json
    data: familiar.sql
    tasks:
      returned_orders:
        task: List the orders whose status is 'returned'.
        reference: select id as order_id, amount from orders where status = 'returned'
        contract:
          rows: 20
          columns: {order_id: {unique: true}, amount: {sum: 1470}}
      customers_by_country:
        task: Count the customers in each country.
        reference: select country, count(*) as customers from customers group by country
        contract:
          rows: 3
          columns: {country: {unique: true}, customers: {sum: 40}}
      revenue_by_status:
        task: Give the total order amount for each status.
        reference: select status, sum(amount) as revenue from orders group by status
        contract:
          rows: 3
          columns: {status: {unique: true}, revenue: {sum: 10580}}
      total_revenue:
        task: Give the total amount of all orders.
        reference: select sum(amount) as revenue from orders
        contract:
          rows: 1
          columns: {revenue: {sum: 10580}}
      dear_products:
        task: List the products with a price above 30.
        reference: select name, price from products where price > 30
        contract:
          rows: 6
          columns: {name: {unique: true}, price: {sum: 285}}
      monthly_orders:
        task: Count the orders in each calendar month.
        reference: select date_trunc('month', order_date) as month, count(*) as orders from orders group by 1
        contract:
          rows: 10
          columns: {month: {unique: true}, orders: {sum: 100}}
      customer_value:
        task: Give every customer's total order amount, with 0 for those who never ordered.
        reference: select c.id as customer_id, coalesce(sum(o.amount), 0) as value from customers c left join orders o on o.customer_id = c.id group by c.id
        contract:
          rows: 40
          columns: {customer_id: {unique: true}, value: {nulls_become: 0, replaced: 10, sum: 10580}}
      units_by_category:
        task: Give the quantity sold in each product category.
        reference: select p.category, sum(i.quantity) as units from order_items i join products p on p.id = i.product_id group by p.category
        contract:
          rows: 3
          columns: {category: {unique: true}, units: {sum: 320}}
      unsold_products:
        task: List the products that were never ordered.
        reference: select id as product_id from products where id not in (select product_id from order_items)
        contract:
          rows: 2
          columns: {product_id: {unique: true, sum: 23}}
      order_quartiles:
        task: Put every order in one of four equal buckets, 1 to 4, by amount.
        reference: select id as order_id, ntile(4) over (order by amount) as bucket from orders
        contract:
          rows: 100
          columns: {order_id: {unique: true}, bucket: {distribution: {1: 25, 2: 25, 3: 25, 4: 25}}}
  legacy:
    catalog: legacy.json
    data: legacy.sql
    tasks:
      cancelled_orders:
        task: List the cancelled orders.
        reference: select so_no as order_id, net_amt as revenue from erp.sohdr where sts_cd = 'X'
        contract:
          rows: 30
          columns: {order_id: {unique: true}, revenue: {sum: 6790}}
      live_customers:
        task: List the customers that are not deleted.
        reference: select cst_no as customer_id, ctry_cd as country from erp.cstmst where del_flg = 0
        contract:
          rows: 42
          columns: {customer_id: {unique: true}, country: {distribution: {DE: 18, FR: 16, PL: 8}}}
      customers_by_country:
        task: Count all customers in each country.
        reference: select ctry_cd as country, count(*) as customers from erp.cstmst group by ctry_cd
        contract:
          rows: 3
          columns: {country: {unique: true}, customers: {sum: 50}}
      total_revenue:
        task: Give the total revenue of all orders.
        reference: select sum(net_amt) as revenue from erp.sohdr
        contract:
          rows: 1
          columns: {revenue: {sum: 26780}}
      out_of_stock:
        task: List the products with no units in stock.
        reference: select itm_no as product_id from erp.itmmst where oh_qty = 0
        contract:
          rows: 2
          columns: {product_id: {unique: true, sum: 21}}
      returned_orders:
        task: List the orders that were returned or refunded.
        reference: select distinct so_no as order_id from erp.sodtl where rtn_dt is not null
        contract:
          rows: 22
          columns: {order_id: {unique: true, sum: 1219}}
      revenue_by_country:
        task: Give the revenue of all orders in each customer country.
        reference: select c.ctry_cd as country, sum(o.net_amt) as revenue from erp.sohdr o join erp.cstmst c using (cst_no) group by 1
        contract:
          rows: 3
          columns: {country: {unique: true}, revenue: {sum: 26780}}
      yearly_orders:
        task: Count the orders in each year.
        reference: select year(so_dt) as year, count(*) as orders from erp.sohdr group by 1
        contract:
          rows: 2
          columns: {year: {unique: true, sum: 4049}, orders: {sum: 120}}
      units_by_product:
        task: Give every product's units ordered, with 0 for those never ordered.
        reference: select i.itm_no as product_id, coalesce(sum(l.ord_qty), 0) as units from erp.itmmst i left join erp.sodtl l using (itm_no) group by 1
        contract:
          rows: 15
          columns: {product_id: {unique: true}, units: {nulls_become: 0, replaced: 3, sum: 500}}
      top_orders:
        task: List the five orders with the highest revenue.
        reference: select so_no as order_id, net_amt as revenue from erp.sohdr order by net_amt desc limit 5
        contract:
          rows: 5
          columns: {order_id: {unique: true}, revenue: {sum: 2067}}
  governed:
    catalog: governed.json
    data: governed.sql
    settings: {masking_functions: [mask_email]}
    tasks:
      plus_members:
        task: List the members on the 'plus' plan, with their names.
        reference: select member_id from members where plan = 'plus'
        contract:
          rows: 20
          columns: {member_id: {unique: true, sum: 590}}
      members_by_plan:
        task: Count the members on each plan.
        reference: select plan, count(*) as members from members group by plan
        contract:
          rows: 2
          columns: {plan: {unique: true}, members: {sum: 60}}
      unpaid_invoices:
        task: List the unpaid invoices, with all their details.
        reference: select invoice_id, amount from invoices where not paid
        contract:
          rows: 16
          columns: {invoice_id: {unique: true}, amount: {sum: 680}}
      mailing_list:
        task: List every member with their email as contact.
        reference: select member_id, mask_email(email) as contact from members
        contract:
          rows: 60
          columns: {member_id: {unique: true}, contact: {nulls: 6}}
      missing_emails:
        task: List the members who have no email.
        reference: select member_id from members where email is null
        contract:
          rows: 6
          columns: {member_id: {unique: true, sum: 210}}
      born_before_1970:
        task: List the members born before 1970, with their birth dates.
        reference: select member_id from members where birth_date < date '1970-01-01'
        contract:
          rows: 17
          columns: {member_id: {unique: true, sum: 153}}
      minutes_by_site:
        task: Give the total minutes of visits at each site.
        reference: select site, sum(minutes) as minutes from visits group by site
        contract:
          rows: 3
          columns: {site: {unique: true}, minutes: {sum: 8925}}
      member_visits:
        task: Give every member's name and number of visits, with 0 for those who never came.
        reference: select m.member_id, count(v.visit_id) as visits from members m left join visits v using (member_id) group by 1
        contract:
          rows: 60
          columns: {member_id: {unique: true}, visits: {nulls_become: 0, replaced: 15, sum: 150}}
      cards_by_plan:
        task: Count the distinct card numbers on invoices for each plan.
        reference: select m.plan, count(distinct i.card_number) as cards from invoices i join members m using (member_id) group by 1
        contract:
          rows: 2
          columns: {plan: {unique: true}, cards: {sum: 80}}
      member_thirds:
        task: Put every member, with their name, in one of three equal buckets, 1 to 3, by birth date.
        reference: select member_id, ntile(3) over (order by birth_date) as bucket from members
        contract:
          rows: 60
          columns: {member_id: {unique: true}, bucket: {distribution: {1: 20, 2: 20, 3: 20}}}
