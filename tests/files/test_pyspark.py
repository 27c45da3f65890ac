"""SQL in PySpark jobs."""

from dbt_grounded.commands.main import run


def test_views_carry_columns_and_labels_across_statements(check):
    job = '''
        from pyspark.sql import SparkSession
        people = spark.sql("select id, email as contact from customers").cache()
        people.createOrReplaceTempView("people")
        spark.sql("create temp view buyers as select p.* from people p join orders o on o.customer_id = p.id")
        spark.table("raw.orders").where("total > 0").createGlobalTempView("paid")
        query = "select count(distinct contact) as n from buyers, global_temp.paid"
        spark.sql(query).show()
        query = "select email from buyers"  # unknown-column at email
        spark.sql(query).show()
        spark.sql("""
            select upper(contact) as shout  -- sensitive-output at shout
            from buyers where id = :id
        """, args={"id": 1}).write.saveAsTable("out")
        spark.table("raw.customers").select("id").show()
    '''
    assert [model.name for model in check({"job.py": job}, "spark").models] == ["job"]


def test_a_view_is_no_hiding_place(check):
    job = """
        both = spark.sql("select email as one from customers")  # sensitive-output at one
        both.createOrReplaceTempView("both_ways")
        upload(both)
        only = spark.sql("select email as two from customers")  # sensitive-output at two
        only.createOrReplaceTempView("staged")
        spark.table("staged").write.parquet("s3://lake")
    """
    check({"job.py": job}, "spark")


def test_a_function_may_stand_above_the_views_that_it_reads(check):
    job = """
        def report(spark):
            return spark.sql("select totl from recent")  # unknown-column at totl
        def prepare(spark):
            spark.sql("select total from orders").createOrReplaceTempView("recent")
    """
    check({"job.py": job}, "spark")


def test_what_only_a_run_knows_is_unverifiable_and_the_rest_is_checked(check):
    job = """
        spark.read.csv(path).createOrReplaceTempView("upload")
        spark.read.csv(path).createOrReplaceTempView("unused")
        spark.sql("select a from orders o, upload").show()  # unverifiable at select
        spark.sql(f"select * from {sys.argv[1]}")  # unverifiable at {sys
        spark.sql("select * from {frame}", frame=load())  # unverifiable at load
        orders = spark.sql("select id from orders")
        spark.sql("select total from {frame} where id > {n}", frame=orders, n=3)  # unknown-column at total
    """
    check({"job.py": job}, "spark")


def test_a_jobs_run_is_sealed_and_replayed(check, tmp_path):
    check({"job.py": "spark.sql(q)  # unverifiable at q\nspark.sql('select id from orders')"}, "spark")
    options = ["--dialect", "spark", "--platform", "postgres", "--database", "shop", "--schema", "raw"]
    options += ["--catalog", str(tmp_path / "catalog.json"), "--evidence", str(tmp_path / "evidence")]
    assert run(["verify", str(tmp_path / "job.py"), *options]) == 2
    assert run(["evidence", "replay", str(tmp_path / "evidence")]) == 0


def test_a_helper_that_is_handed_the_session_is_found_in_a_folder(check):
    check({"load.py": 'def load(s): return s.sql("select totl from orders")  # unknown-column at totl'})
