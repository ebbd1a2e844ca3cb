CREATE TABLE item (id INT PRIMARY KEY, price DECIMAL(8,2) NOT NULL DEFAULT 1.5, tags ARRAY<TEXT>);
CREATE STREAM Sale (at TIMESTAMP, item INT) ORDER BY at RETAIN 1 DAY;
CREATE VIEW recent AS SELECT item FROM sale [ROWS 5];
CREATE MATERIALIZED VIEW total AS SELECT item, count(*) AS n FROM sale GROUP BY item;
\d
\dt
\dv
\dm
\di
\d+
\dn
\l
\df
\d item
\d+ item
\d SALE
\d+ total
\d sys.partitions
\sv recent
\copy sale FROM STDIN CSV HEADER
at,item
2026-03-02 09:00:00,7
2026-03-02 10:00:00+01,7
\.
\copy (SELECT * FROM sale) TO STDOUT
\set FETCH_COUNT 1
SELECT * FROM total;
