-- Selection: the bids on a few auctions.
INCLUDE 'schema.sql';

SELECT auction, price FROM bid WHERE auction % 123 = 0;
