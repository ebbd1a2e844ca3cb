-- Selection: the bids on five auctions.
INCLUDE 'schema.sql';

SELECT auction_id, price FROM bid WHERE auction_id IN (7, 20, 87, 119, 187);
