-- Top ten: the highest bids on each auction.
INCLUDE 'schema.sql';

SELECT * FROM (
  SELECT *, row_number() OVER (PARTITION BY auction ORDER BY price DESC, date_time, bidder, extra) AS place FROM bid)
WHERE place <= 10;
