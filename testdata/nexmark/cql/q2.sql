-- Selection: the bids on five auctions.
INCLUDE 'schema.sql';

SELECT RSTREAM(auction_id, price)
FROM bid [NOW]
WHERE auction_id IN (7, 20, 87, 119, 187);
