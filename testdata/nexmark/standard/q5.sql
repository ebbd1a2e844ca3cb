-- Hot items: the auctions with the most bids in the last ten seconds, every two seconds.
INCLUDE 'schema.sql';

WITH counts AS (
  SELECT window_end, auction, count(*) AS bids
  FROM bid [RANGE 10 SECONDS SLIDE 2 SECONDS] GROUP BY auction)
SELECT window_end, auction, bids FROM counts WHERE bids >= ALL (SELECT bids FROM counts);
