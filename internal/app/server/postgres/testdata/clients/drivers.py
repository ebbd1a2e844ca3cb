"""Uses the server as psycopg, psycopg2 and SQLAlchemy do."""
import threading
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import psycopg
import psycopg2
import sqlalchemy
from psycopg.types.json import Jsonb


def same(got, want):
    assert got == want, f"got {got!r}, want {want!r}"


def fails(error, action):
    try:
        action()
    except error as caught:
        return caught
    raise AssertionError(f"no {error}")


auto = psycopg.connect(autocommit=True)
auto.execute("""CREATE TABLE t (i INT PRIMARY KEY, d DECIMAL(8,2) NOT NULL, f DOUBLE, s TEXT DEFAULT 'x', b BOOLEAN, at TIMESTAMP,
                day DATE, span INTERVAL, ints ARRAY<INT>, texts ARRAY<TEXT>, j JSON)""")
auto.execute("CREATE STREAM s (k TEXT, n INT); CREATE MATERIALIZED VIEW v AS SELECT k, sum(n) AS n FROM s GROUP BY k")
row = (Decimal("-1.50"), 0.1, "é'\\", True, datetime(2026, 3, 2, 9, 0, 0, 5, timezone(timedelta(hours=1))), date(2026, 3, 2),
       timedelta(days=-2, microseconds=7), [1, None], ["a b", ""])
for i, mark in enumerate(["%s", "%t", "%b"]):
    auto.execute(f"INSERT INTO t VALUES ({', '.join([mark] * 11)})", (i, *row, Jsonb({"a": 1})))
    for binary in (False, True):
        same(auto.execute("SELECT * FROM t WHERE i = %s", [i], binary=binary).fetchone(), (i, *row, {"a": 1}))
        same(auto.execute(f"SELECT {', '.join([mark] * 8)}", row[:8], binary=binary).fetchone(), row[:8])
for i in range(8):  # It prepares the statement on the way.
    same(auto.execute("SELECT %s + 1, count(*) FROM t WHERE i = ANY(%s) LIMIT %s", [0.5, [0, 1], 1]).fetchone(), (1.5, 2))
same(auto.execute("SELECT count(*) FROM t WHERE at - %s > %s AND s <> %s", [timedelta(hours=1), date(2026, 1, 1), "z"]).fetchone(), (3,))
error = fails(psycopg.errors.UndefinedColumn, lambda: auto.execute("SELECT 'é', dya FROM t"))
same((error.diag.statement_position, "day" in error.diag.message_hint), ("13", True))

with psycopg.connect() as conn:
    conn.cursor().executemany("INSERT INTO s VALUES (%s, %s)", [("a", 1), ("a", 2)])
    same(auto.execute("SELECT * FROM v").fetchall(), [])
    conn.commit()
    with conn.cursor().copy("COPY s FROM STDIN") as copy:
        copy.write_row(("a", 100))
    conn.rollback()
    with conn.cursor("named") as cursor:
        cursor.execute("SUBSCRIBE SELECT * FROM v WHERE k = %s", ["a"])
        same(cursor.fetchmany(10), [("+", "a", 3)])
    conn.commit()
    with conn.cursor().copy("COPY (SUBSCRIBE v) TO STDOUT") as copy:
        same(copy.read_row(), ("+", "a", "3"))
        threading.Thread(target=conn.cancel).start()
        fails(psycopg.errors.QueryCanceled, copy.read_row)
    conn.rollback()
for change in auto.cursor().stream("SUBSCRIBE v"):
    same(change, ("+", "a", 3))
    break

with psycopg2.connect("") as conn, conn.cursor() as cursor:
    cursor.execute("INSERT INTO t VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, NULL)", (9, *row))
    conn.commit()
    cursor.execute("SELECT * FROM t WHERE i = 9")
    same(cursor.fetchone(), (9, *row, None))

for driver in ("psycopg", "psycopg2"):
    engine = sqlalchemy.create_engine(f"postgresql+{driver}://")
    inspector = sqlalchemy.inspect(engine)
    same((sorted(inspector.get_table_names()), inspector.get_materialized_view_names()), (["s", "t"], ["v"]))
    table = sqlalchemy.Table("t", sqlalchemy.MetaData(), autoload_with=engine)
    same([(c.name, str(c.type), c.primary_key, c.nullable) for c in table.columns][:3],
         [("i", "BIGINT", True, False), ("d", "NUMERIC(8, 2)", False, False), ("f", "DOUBLE PRECISION", False, True)])
    with engine.connect() as conn:
        same(conn.execute(sqlalchemy.select(table.c.s).where(table.c.i == 9).limit(1)).all(), [(row[2],)])
