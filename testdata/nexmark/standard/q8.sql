-- Monitor new users: people who registered and opened an auction in the same ten seconds.
INCLUDE 'schema.sql';

SELECT DISTINCT p.id, p.name, p.window_start
FROM person [TUMBLE 10 SECONDS] p JOIN auction [TUMBLE 10 SECONDS] a ON a.seller = p.id;
