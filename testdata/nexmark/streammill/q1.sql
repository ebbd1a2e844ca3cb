-- Currency conversion: each bid's price in euros.
INCLUDE 'schema.sql';

CREATE FUNCTION to_euros(dollars INT) RETURNS DECIMAL(18,4) AS dollars * 0.8239;

SELECT auction_id, to_euros(price) AS euros, bidder_id, bid_time FROM bid;
