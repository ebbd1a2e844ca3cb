-- The kinds of state and of value that the main job has none of.
CREATE STREAM s (t INT, k TEXT, v INT, day DATE, tags TEXT[], place ROW(city TEXT, floor INT), extra JSON) ORDER BY t SOURCE 's.jsonl';
CREATE TABLE seen (k TEXT PRIMARY KEY, since INTERVAL YEAR TO MONTH, counts MAP<TEXT, INT>);
INSERT INTO seen VALUES ('a', INTERVAL '14' MONTH, MAP['x', 1]);

SELECT 'match', k, CAST(ROW(days, cities) AS TEXT) FROM s MATCH_RECOGNIZE (PARTITION BY k
  MEASURES last(day) - first(day) AS days, array_agg(place.city) AS cities PATTERN (x up+) WITHIN 9 DEFINE up AS v > prev(v));
SELECT 'lookahead', k, CAST(lead(tags, 2) OVER (PARTITION BY k) AS TEXT) FROM s;
SELECT ISTREAM('analytic', k, CAST(ntile(2) OVER (ORDER BY v) AS TEXT)) FROM s [ROWS 4];
SELECT 'settle', a.k, CAST(b.extra AS TEXT) FROM s a LEFT JOIN s b ON a.k = b.k AND b.v < a.v AND b.t BETWEEN a.t + 1 AND a.t + 4;
SELECT 'asof', a.k, CAST(b.place AS TEXT) FROM s a ASOF JOIN s b ON a.k = b.k AND a.t > b.t;
SELECT 'aggregates', k, CAST(ROW(array_agg(extra ORDER BY t), mode(v), corr(t, v), bit_xor(v), approx_quantile(v, 0.5), max(day)) AS TEXT)
FROM s [TUMBLE 20] GROUP BY ROLLUP (k);
SELECT 'table', k, CAST(day + since AS TEXT) || counts['x'] FROM s JOIN seen USING (k);
