-- Each query keeps another kind of state. All write to one file, so their output is merged too.
CREATE STREAM s (t INT, k TEXT, v INT, d DOUBLE, m DECIMAL(30,2)) ORDER BY t LATENESS 3 SOURCE 'archive.csv' THEN 's.csv';
CREATE STREAM p (t INT, k TEXT, v INT) ORDER BY t SOURCE 'parts/*.csv' WITH (partitioned = true);
CREATE RELATION r (k TEXT, rate INT, PRIMARY KEY (k)) ORDER BY t INT SOURCE 'r.csv';
CREATE STREAM given (t INT, k TEXT) ORDER BY t;
INSERT INTO given VALUES (2, 'a'), (30, 'b');
ADVANCE TO 31;
INSERT INTO given VALUES (32, 'c');
CREATE TABLE names (k TEXT, name TEXT) AS VALUES ('a', 'Ant'), ('b', 'Bee');
CREATE TABLE seen (k TEXT, n INT);
CREATE STREAM shifted (u INT, v INT) ORDER BY u LATENESS 2;
INSERT INTO shifted SELECT t + 1, v FROM s;
INSERT INTO shifted SELECT t, v FROM p;

AGGREGATE history(v INT) : INT {
  TABLE past(x INT);
  INITIALIZE: ITERATE: { INSERT INTO past VALUES (v); }
  TERMINATE: { INSERT INTO RETURN SELECT sum(x) FROM past; }
};
AGGREGATE tally(key TEXT) : INT {
  INITIALIZE: ITERATE: {
    UPDATE seen SET n = n + 1 WHERE k = key;
    INSERT INTO seen SELECT key, 1 WHERE SQLCODE > 0;
    INSERT INTO RETURN SELECT n FROM seen WHERE k = key;
  }
};
WINDOW AGGREGATE largest(v INT) : INT {
  TABLE inwindow(x INT);
  INITIALIZE: ITERATE: { INSERT INTO RETURN SELECT max(x) FROM inwindow; }
};

SELECT 'table', name, v FROM s JOIN names USING (k) LIMIT 30;
SELECT 'range', k, count(*), min(v), sum(d), sum(m), median(v), count(DISTINCT v) FROM s [RANGE 4] GROUP BY k;
SELECT 'unbounded', count(DISTINCT v), approx_count_distinct(k), stddev(v), max(d), arg_max(k, v), string_agg(k, '') FROM s;
SELECT 'rows', k, last_value(v) FROM s [PARTITION BY k ROWS 2] GROUP BY k;
SELECT 'young rows', k, v FROM s [PARTITION BY k ROWS 2 RANGE 5];
SELECT 'panes', window_end, k, avg(v) FROM s [RANGE 10 SLIDE 5] GROUP BY k;
SELECT 'slide', window_end, k, v FROM s [RANGE 10 SLIDE 5] WHERE v > 5;
SELECT 'leaders', k FROM s [TUMBLE 20] WHERE v = (SELECT max(v) FROM s [TUMBLE 20]);
SELECT 'count', k, v FROM s [PARTITION BY k ROWS 3 SLIDE 3];
SELECT 'session', k, v FROM s [PARTITION BY k SESSION 4];
SELECT 'sessions', k, count(*) FROM s [PARTITION BY k SESSION 4] GROUP BY k;
SELECT 'join', s.k, s.v, p.v FROM s [RANGE 3] JOIN p [RANGE 3] USING (k);
SELECT 'full join', p.v, rate FROM p [ROWS 2] FULL JOIN r USING (k);
SELECT 'threshold', v FROM s [RANGE 5] WHERE v > (SELECT avg(v) FROM s [RANGE 5]);
SELECT 'rank', k, v, rank() OVER (PARTITION BY k ORDER BY v DESC) AS place FROM s QUALIFY place <= 2;
ISTREAM(SELECT 'during', v FROM s WHERE t + 4 < CURRENT_TIME);
RSTREAM(SELECT 'every', k FROM s [ROWS 2] ORDER BY v) EVERY 5;
SELECT 'over', lag(v) OVER (PARTITION BY k), sum(v) OVER (ORDER BY t RANGE BETWEEN 2 PRECEDING AND CURRENT ROW), largest(v) OVER (ROWS 2 PRECEDING) FROM s;
SELECT 'idle', k, history(v) FROM s GROUP BY k IDLE 4;
SELECT 'blocking', k, history(v) FROM s GROUP BY k;
SELECT 'rerun', k, history(v) FROM s [RANGE 3] GROUP BY k;
SELECT 'global', tally(k) FROM s;
SELECT 'union', k FROM p UNION SELECT 'union', k FROM given;
SELECT 'fed', u, v FROM shifted;
