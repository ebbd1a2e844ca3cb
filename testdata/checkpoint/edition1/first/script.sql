-- Queries to which the first edition of the language gave another meaning, and two that it did not.
CREATE STREAM s (t INT, k TEXT, v INT) ORDER BY t SOURCE 's.csv';
CREATE STREAM fives AS SELECT k, count(*) AS n FROM s [TUMBLE 5] GROUP BY k;
CREATE STREAM tens AS SELECT k, sum(n) AS n FROM fives [TUMBLE 10] GROUP BY k;
CREATE STREAM ends ORDER BY e AS SELECT window_end AS e, count(*) AS n FROM s [TUMBLE 5];
CREATE STREAM both AS SELECT n FROM fives UNION ALL SELECT v FROM s;
INSERT INTO both SELECT count(*) FROM s [SESSION 3];
CREATE VIEW firsts AS SELECT * FROM s QUALIFY row_number() OVER (PARTITION BY k ORDER BY t) = 1;

SELECT 'twenties', window_end, k, sum(n) FROM tens [TUMBLE 20] GROUP BY k;
SELECT 'rows', window_end, k, n FROM fives [RANGE 20 SLIDE 10];
SELECT 'leaders', k FROM fives [TUMBLE 10] WHERE n = (SELECT max(n) FROM fives [TUMBLE 10]);
SELECT 'ends', window_end, sum(n) FROM ends [TUMBLE 10];
SELECT 'both', window_end, sum(n) FROM both [TUMBLE 10];
SELECT 'peers', sum(v) OVER (ORDER BY t), sum(v) OVER (RANGE BETWEEN 2 PRECEDING AND CURRENT ROW) FROM s;
SELECT 'latest', k, v FROM s QUALIFY row_number() OVER (PARTITION BY k ORDER BY t DESC) = 1;
SELECT 'recent', k, v FROM s [RANGE 4] QUALIFY row_number() OVER (ORDER BY t DESC) <= 2;
SELECT 'firsts', k, v FROM firsts;
