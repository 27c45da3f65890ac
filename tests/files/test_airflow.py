"""SQL in Airflow DAGs."""

import pytest

IMPORT = "from airflow import DAG\n"


def test_operators_hooks_and_cursors(check):
    dag = '''
        from airflow import DAG
        raise SystemExit("never run")
        with DAG("daily") as dag:
            Operator(task_id="größe", sql="select emial from customers")  # unknown-column at emial
            SQLExecuteQueryOperator(task_id="fine", sql=["select id from orders", "delete from orders"])
            PostgresOperator(task_id="long", sql="""
                select id,
                    lower(email) as contact  -- sensitive-output at contact
                from customers
            """)
            AthenaOperator(task_id="a", query="select 1 from refunds")  # unknown-table at refunds
            MongoToS3Operator(task_id="m", query="{}", preoperator=None)
            BigQueryInsertJobOperator(task_id="b", configuration={
                "query": {"query": "select totl from orders"},  # unknown-column at totl
            })
            Operator.partial(task_id="p").expand(sql=["select dya from orders"])  # unknown-column at dya

        @task
        def load(day):
            pg = PostgresHook("shop")
            pg.run("select\\n\\tnmae from customers")  # unknown-column at nmae
            with pg.get_conn().cursor() as c:
                c.execute("select contry from customers where id = %s", [day])  # unknown-column at contry
            pd.read_sql("select nope from orders", pg)  # unknown-column at nope
            http_hook = HttpHook()
            http_hook.run("/status")
            subprocess.run("ls")
            operator.execute(context)
            session.query(DagRun).all()
            client.query("select a from orders")  # unknown-column at a
            lake.query(f"select b from {day}")  # unverifiable at {day}

        class Export(PostgresOperator):
            def __init__(self, **options):
                super().__init__(sql="select d from orders", **options)  # unknown-column at d

        @task.sql(conn_id="shop")
        def daily():
            return "select '{{ ds }}', c from orders"  # unknown-column at c
    '''
    report = check({"daily.py": dag})
    assert {model.name: model.status for model in report.models}["daily.fine"] == "pass"


@pytest.mark.parametrize("dialect", ["postgres", "snowflake", "bigquery", "spark", "duckdb", "tsql"])
def test_dates_and_bind_parameters_are_values(check, dialect):
    dag = '''
        from airflow import DAG
        Operator(task_id="t", sql="""
            select id, {{ ds_nodash }} as run, '{{ run_id }}' as run_id, {{ logical_date.year + 1 }} as y
            from orders  -- as of {{ dag.dag_id }}
            where day between '{{ macros.ds_add(ds, -7) }}' and '{{ data_interval_end | ds }}'
              and id in %(ids)s and total > %s and id % 2 = :odd and id = ? and 'a%s' like '%%a'
              and id = '{{ dag_run.conf["id"] }}' and totl > 0  -- unknown-column at totl
        """)
    '''
    check({"dag.py": dag}, dialect)


def test_constants_joined_at_import(check):
    dag = """
        from airflow import DAG
        from textwrap import dedent
        from common import queries
        from common.queries import BROKEN  # unknown-column at from
        SCHEMA, LIMIT = "raw", 10
        COLUMNS = ["id", "totl"]  # unknown-column at totl
        class Sql:
            WHERE = " where dya > 0"  # unknown-column at dya
        query = f"select {', '.join(COLUMNS)} from {SCHEMA}.orders"
        query += Sql.WHERE + " limit %d" % LIMIT
        Operator(task_id="a", sql=dedent(query).strip())
        Operator(task_id="b", sql=(
            "select id "  # name, country
            "from {}.{table} "
            "where nmae = '{{x}}'"  # unknown-column at nmae
        ).format(SCHEMA, table="customers"))
        Operator(task_id="c", sql=[queries.FINE, BROKEN])
        for table in ["orders", "refunds"]:  # unknown-table at refunds
            Operator(task_id=f"count_{table}", sql=f"select count(*) from {table}")
        TASKS = {"x": "select oops from orders"}  # unknown-column at oops
        [Operator(task_id=k, sql=v) for k, v in TASKS.items()]
    """
    queries = 'FINE = "select id from orders"\nBROKEN = "select gone from orders"'
    report = check({"dags/dag.py": dag, "dags/common/queries.py": queries})
    assert {"dag.count_orders", "dag.count_refunds"} < {model.name for model in report.models}


def test_imports_annotations_and_the_methods_of_strings(check):
    dag = """
        from airflow import DAG
        import tables  # unknown-table at import
        table: str = "ORDERS"
        Operator(sql="select totl from " + table.lower())  # unknown-column at totl
        Operator(sql="select X from orders".replace("X", "dya"))  # unknown-column at dya
        Operator(sql="select {c} from orders".format(**dict(c="oops")))  # unknown-column at oops
        for name in tables.BY_TEAM["finance"]:
            Operator(sql=f"select id from {name}")
        Operator(sql="select " + "id, ".rstrip(", ") + " from orders limit %s" % 1)
    """
    check({"dag.py": dag, "tables.py": 'BY_TEAM = {"finance": ["orders", "refunds"]}'}, only="dag.py")


@pytest.mark.parametrize(
    "change",
    [
        "def widen():\n    global column\n    column = 'email'",
        "if (column := pick()): pass",
        "for column in pick(): pass",
        "for column in ['email', 'id']:\n    if stop(): break",
        "try: pass\nexcept Exception as column: pass",
        "with pick() as column: pass",
        "from settings import column",
        "try:\n    from local import *\nexcept ImportError: pass",
    ],
)
def test_a_name_that_may_have_changed_is_not_taken_for_its_first_value(check, change):
    use = 'Operator(sql=f"select {column} from customers")  # unverifiable at {column'
    check({"dag.py": f"{IMPORT}column = 'id'\n{change}\n{use}", "local.py": "column = 'email'"})


def test_a_star_import_sets_the_names_of_a_module_beside_the_dag(check):
    dag = """
        from airflow import DAG
        table, column = "customers", "id"
        from local import *  # sensitive-output at from
        from airflow.models import *
        Operator(sql=f"select {column} from {table}")
    """
    check({"dag.py": dag, "local.py": "column = 'email'"})


def test_sql_files_are_rendered_as_the_dag_would(check):
    dag = """
        from airflow import DAG
        DAG("d", template_searchpath="/opt/airflow/include", params={"table": Param("orders", type="string")})
        Operator(task_id="a", sql="sql/a.sql", params={"columns": ["id", "day"], "wide": False})
        Operator(task_id="b", sql="b.sql")
        Operator(task_id="c", sql="{% include 'sql/c.sql' %}")  # unknown-table at {%
        Operator(task_id="e", sql="select 1 from {{ params.table }}", params=load())  # unverifiable at {{
        Operator(task_id="d", sql="absent.sql")  # unverifiable at absent
    """
    first = """
        select {% for column in params.columns %}{{ column }}, {% endfor %}
        {% if params.wide %} nothing, {% endif %}
            totl  -- unknown-column at totl
        from {{ params.table }} where day = '{{ ds }}'
    """
    files = {
        "dags/dag.py": dag,
        "dags/sql/a.sql": first,
        "dags/sql/c.sql": "select '{{ ds }}' from refunds",
        "include/b.sql": "select '{{ ds }}' as day, email from customers -- sensitive-output at email",
    }
    check(files, only="dags/dag.py")
    # In a folder, a template that a task names is not read as plain SQL too.
    check(files | {"dags/sql/c.sql": "select 1", "dags/dag.py": dag.replace("  # unknown-table at {%", "")})


def test_a_computed_search_path_finds_only_a_file_that_has_no_namesake(check):
    dag = """
        from airflow import DAG
        DAG("d", template_searchpath=[Path(__file__).parents[1] / "include"])
        Operator(sql="once.sql")
        Operator(sql="twice.sql")  # unverifiable at twice
    """
    files = {"include/once.sql": "select a from orders -- unknown-column at a", "dags/dag.py": dag}
    check(files | {"include/twice.sql": "select 1", "old/twice.sql": "select 2"}, only="dags")


def test_sql_that_is_built_at_run_time_is_unverifiable(check):
    dag = """
        from airflow import DAG
        Operator(task_id="a", sql=build())  # unverifiable at build
        Operator(task_id="b", sql=f"select id from {os.environ['T']}")  # unverifiable at {os
        Operator(task_id="c", sql="select id from {{ var.value.table }}")  # unverifiable at {{
        Operator(task_id="d", sql="select id from orders_{{ ds_nodash }}")  # unverifiable at orders_
        Operator(task_id="e", sql="select {% if conf.all %}email{% endif %}")  # unverifiable at select
        Operator(task_id="f", sql="select {{ ''.__class__.__mro__ }}")  # unverifiable at select
        SQLExecuteQueryOperator(task_id="g", **settings)  # unverifiable at settings
        column = "id"
        if Variable.get("all"):
            column = "email"
        Operator(task_id="h", sql="select " + column + " from customers")  # unverifiable at column
        COLUMNS = ["id"]
        TABLE = "orders"
        def widen(TABLE):
            COLUMNS.append("email")
            hook.run("select * from " + TABLE)  # unverifiable at TABLE
        Operator(task_id="i", sql="select %s from customers" % ",".join(COLUMNS))  # unverifiable at ","
        sql = "select id from orders"
        while more():
            hook.run(sql)  # unverifiable at sql)
            sql = other()
    """
    assert {model.status for model in check({"dag.py": dag}).models} == {"unverified"}


def test_a_file_that_is_not_python_is_unverifiable(check):
    check({"dag.py": IMPORT + "def (:  # unverifiable at def"})


def test_a_bom_and_crlf_move_nothing(check):
    check(
        {
            "dag.py": "\ufeff"
            + IMPORT
            + 'Operator(sql="""\r\nselect\r\n totl -- unknown-column at totl\r\nfrom orders""")'
        }
    )


def test_text_that_doubles_is_refused(check):
    doubling = "a = 'select 1;'\n" + "a = a + a\n" * 40
    report = check(
        {"dag.py": IMPORT + doubling.replace("1;'", "1;'  # unverifiable at select") + "Operator(sql=a)"}
    )
    assert "longer than" in report.models[0].findings[0].summary
