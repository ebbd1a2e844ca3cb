-- Channel statistics: each channel's daily bids, bidders and auctions, in three bands of price.
INCLUDE 'schema.sql';

WITH banded AS (
  SELECT channel, date_format(date_time, 'yyyy-MM-dd') AS day, date_format(date_time, 'HH:mm') AS minute,
         auction, bidder, CASE WHEN price < 10000 THEN 1 WHEN price < 1000000 THEN 2 ELSE 3 END AS band FROM bid)
SELECT channel, day, max(minute),
  count(*), count(*) FILTER (WHERE band = 1), count(*) FILTER (WHERE band = 2), count(*) FILTER (WHERE band = 3),
  count(DISTINCT bidder), count(DISTINCT bidder) FILTER (WHERE band = 1),
  count(DISTINCT bidder) FILTER (WHERE band = 2), count(DISTINCT bidder) FILTER (WHERE band = 3),
  count(DISTINCT auction), count(DISTINCT auction) FILTER (WHERE band = 1),
  count(DISTINCT auction) FILTER (WHERE band = 2), count(DISTINCT auction) FILTER (WHERE band = 3)
FROM banded GROUP BY channel, day;
