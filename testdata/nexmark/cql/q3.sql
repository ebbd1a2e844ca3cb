-- Local item suggestion: who in Oregon, Idaho or California is selling in category 10?
INCLUDE 'schema.sql';

SELECT ISTREAM(p.name, p.city, p.state, a.auction_id)
FROM auction [RANGE UNBOUNDED] a, person [RANGE UNBOUNDED] p
WHERE a.seller_id = p.person_id AND a.category_id = 10 AND p.state IN ('OR', 'ID', 'CA');
