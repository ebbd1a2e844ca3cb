-- Highest bid: the top bids of every ten minutes.
INCLUDE 'schema.sql';

SELECT RSTREAM(auction_id, price, bidder_id)
FROM bid [RANGE 10 MINUTES SLIDE 10 MINUTES]
WHERE price = (SELECT max(price) FROM bid [RANGE 10 MINUTES SLIDE 10 MINUTES]);
