-- Hot items: the auctions with the most bids in the last hour, every minute.
INCLUDE 'schema.sql';

CREATE VIEW popularity AS
SELECT auction_id, count(*) AS bids
FROM bid [RANGE 60 MINUTES SLIDE 1 MINUTE]
GROUP BY auction_id;

SELECT RSTREAM(auction_id, bids)
FROM popularity
WHERE bids >= ALL (SELECT bids FROM popularity);
