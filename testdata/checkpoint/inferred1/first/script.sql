CREATE STREAM s ORDER BY t SOURCE 's.csv';
CREATE STREAM j ORDER BY t SOURCE 'j.jsonl';
SELECT s.k, city, max(score), count(*) FROM s [TUMBLE 10] JOIN 'town.csv' ON s.k = town.k JOIN j [TUMBLE 10] ON s.k = j.k GROUP BY 1, 2;
