"""Connects dbt-redshift to Postgres, by putting psycopg2 in the place of Redshift's driver."""

import psycopg2
import redshift_connector


class Cursor(psycopg2.extensions.cursor):
    def execute(self, sql, bindings=None):
        try:
            super().execute(sql, bindings)
        except psycopg2.Error as error:
            raise redshift_connector.ProgrammingError({"M": str(error)}) from error
        return self


def connect(host, port, database, user, **ignored):
    return psycopg2.connect(host=host, port=port, dbname=database, user=user, cursor_factory=Cursor)


def install():
    redshift_connector.connect = connect
