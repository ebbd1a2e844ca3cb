-- User sessions: the number of bids in each of a bidder's bursts of activity.
INCLUDE 'schema.sql';

SELECT bidder, count(*) AS bids, window_start, window_end
FROM bid [PARTITION BY bidder SESSION 10 SECONDS] GROUP BY bidder;
