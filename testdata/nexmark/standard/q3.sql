-- Local item suggestion: who in Oregon, Idaho or California is selling in category 10?
INCLUDE 'schema.sql';

SELECT p.name, p.city, p.state, a.id
FROM auction a JOIN person p ON a.seller = p.id
WHERE a.category = 10 AND p.state IN ('OR', 'ID', 'CA');
