-- New users: the auctions opened by people who registered in the last twelve hours.
INCLUDE 'schema.sql';

SELECT RSTREAM(p.person_id, p.name, a.auction_id)
FROM person [RANGE 12 HOURS] p, auction [NOW] a
WHERE p.person_id = a.seller_id;
