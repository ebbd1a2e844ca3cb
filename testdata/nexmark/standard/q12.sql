-- Processing-time windows: each bidder's bids, counted in ten-second windows of the clock.
INCLUDE 'schema.sql';

-- Windows on the clock differ from run to run; each bidder's total does not.
CREATE STREAM arriving (auction INT, bidder INT, price INT, channel TEXT, url TEXT,
                        date_time TIMESTAMP, extra TEXT)
  ORDER BY INTERNAL SOURCE 'nexmark:bid?events=5000&rate=100';
CREATE STREAM counts AS
SELECT bidder, count(*) AS bids, window_start, window_end FROM arriving [TUMBLE 10 SECONDS] GROUP BY bidder;
SELECT bidder, sum(bids) FROM counts GROUP BY bidder;
