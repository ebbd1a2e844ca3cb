-- Currency conversion: each bid's price in euros.
INCLUDE 'schema.sql';

SELECT ISTREAM(auction_id, 0.8239 * price AS euros, bidder_id, bid_time)
FROM bid [RANGE UNBOUNDED];
