"""SQL in LookML views."""


def test_a_views_fields_are_columns_of_its_table(check):
    view = """
        view: order {
          sql_table_name: raw.customers ;;
          dimension: id { primary_key: yes  sql: ${TABLE}.id ;; }
          dimension: created_at {}
          dimension: nation {}  # unknown-column at nation
          # sql: ${TABLE}.contry ;;
          dimension: country { sql: ${TABLE}.contry ;; }  # unknown-column at ${TABLE}.contry
          dimension: contact { sql: lower(${TABLE}.email) ;; }  # sensitive-output at contact
          dimension: domain { sql: split_part(${contact}, '@', 2) ;; }  # sensitive-output at domain
          dimension_group: created { type: time  timeframes: [date]  sql: order.created_at ;; }
          dimension: age { sql: now() - ${created_date} + ${orders.total} ;; }
          dimension: tier { case: { when: { sql: tier = 1 ;; label: "a" } } }  # unknown-column at tier
          measure: count { type: count }
          measure: reachable { type: count_distinct  sql: ${contact} ;; }
          measure: share { type: number  sql: ${reachable} / ${count} ;; }
        }
        view: refunds { dimension: id {} }  # unknown-table at refunds
        view: ratios { measure: ratio { sql: ${order.count} / 2 ;; } }
    """
    report = check({"shop.view.lkml": view})
    assert [model.name for model in report.models] == ["order", "refunds"]
    assert report.models[0].findings[1].suggestions == ("country",)
    assert report.models[0].findings[1].summary == "column `contry` is not in `${TABLE}`"


def test_derived_tables(check):
    view = """
        view: spending {
          derived_table: {
            sql:
              select customer_id, sum(totl) as spent  -- unknown-column at totl
              from ${orders.SQL_TABLE_NAME} as o
              where {% condition day %} o.day {% endcondition %} and day > {% date_start day %}
            ;;
          }
          dimension: customer_id {}
          measure: spent { type: sum  sql: ${TABLE}.total ;; }  # unknown-column at ${TABLE}.total
        }
        view: ranked {
          derived_table: { explore_source: spending {
            column: who { field: spending.customer_id }
            derived_column: place { sql: rank() over (order by who) ;; }
          } }
          dimension: who {}
          dimension: place {}
          dimension: plce {}  # unknown-column at plce
        }
    """
    orders = "view: orders { sql_table_name:\n-- if dev -- dev.orders\n-- if prod -- @{SCHEMA}.orders\n;; }"
    manifest = 'constant: SCHEMA { value: "raw" }'
    check({"manifest.lkml": manifest, "views/spending.view.lkml": view, "base/orders.view.lkml": orders})


def test_extensions_and_refinements(check):
    base = """
        view: base { extension: required  dimension: total {} }
        view: people { sql_table_name: customers ;; }
    """
    views = """
        view: paid { extends: [base]  sql_table_name: orders ;; }
        view: wrong { extends: [base]  sql_table_name: customers ;; }  # unknown-column at base
        view: +people { dimension: email {} }  # sensitive-output at email
        view: lost { extends: [nowhere] }  # unverifiable at nowhere
    """
    check({"base.view.lkml": base, "more.view.lkml": views})


def test_what_looker_decides_at_run_time_is_unverifiable(check):
    views = """
        view: a { sql_table_name: {{ _user_attributes['schema'] }}.orders ;; }  # unverifiable at {{
        view: b {
          sql_table_name: orders ;;
          dimension: chosen { sql: ${TABLE}.{% parameter pick %} ;; }  # unverifiable at {%
          dimension: loop { sql: ${loop} ;; }  # unverifiable at ${loop}
          dimension: typo { sql: ${totl} ;; }  # unverifiable at ${totl}
          dimension: dya {}  # unknown-column at dya
        }
        view: c { derived_table: { create_process: {} } }  # unverifiable at derived_table
        explore: b { join: items { sql: , unnest(${b.items}) as items ;; } }
        view: items { dimension: sku {} }  # unverifiable at items
    """
    check({"shop.model.lkml": views, "broken.view.lkml": "view: x { sql: 1 }  # unverifiable at view"})


def test_filters_and_distinct_keys_are_checked_and_are_no_output(check):
    view = """
        view: customers {
          sql_table_name: raw.customers ;;
          measure: n { sql: 1 ;; sql_distinct_key: ${TABLE}.idd ;; }  # unknown-column at ${TABLE}.idd
          filter: f { sql: {% condition f %} ${TABLE}.email {% endcondition %} ;; }
          filter: g { sql: customers.contry = 'DE' ;; }  # unknown-column at customers.contry
          filter: h { type: string }
        }
    """
    check({"customers.view.lkml": view})


def test_a_stray_semicolon_is_named(check):
    report = check({"a.view.lkml": "view: a { sql_table_name: raw.orders ;;; }  # unverifiable at view"})
    assert "unexpected `;` on line 1" in report.models[0].findings[0].summary
