"""`dbt-grounded explain`: the pipeline's facts about one rule, table or column, for people."""
