CREATE STREAM s ORDER BY t SOURCE 's.csv';
SELECT sum(CAST(score AS INT)), max(room) FROM s [TUMBLE 10] WHERE score <> 'NA';
