-- Last bid: each bidder's latest bid on each auction.
INCLUDE 'schema.sql';

SELECT * FROM bid [PARTITION BY bidder, auction ROWS 1];
