-- Winning bids: each auction with its best bid.
INCLUDE 'schema.sql';

SELECT a.*, b.bidder, b.price, b.date_time AS bid_time, b.extra AS bid_extra
FROM auction a JOIN bid b ON b.auction = a.id AND b.date_time BETWEEN a.date_time AND a.expires
QUALIFY row_number() OVER (PARTITION BY a.id ORDER BY b.price DESC, b.date_time, b.bidder, b.extra) = 1;
