-- Pass-through: every bid, unchanged.
INCLUDE 'schema.sql';

SELECT auction, bidder, price, date_time, extra FROM bid;
