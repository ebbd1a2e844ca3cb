-- The queries of testdata/nexmark/standard, for Flink. A query not listed here runs as it stands there.
-- A section that is only a comment says why Flink has no query with the same meaning.

-- name: schema
CREATE TABLE person (id BIGINT, name STRING, email STRING, credit_card STRING, city STRING, state STRING,
                     date_time TIMESTAMP(3), extra STRING)
  WITH ('connector' = 'filesystem', 'format' = 'csv', 'path' = '$FOLDER/person.csv');
CREATE TABLE auction (id BIGINT, item_name STRING, description STRING, initial_bid BIGINT, reserve BIGINT,
                      date_time TIMESTAMP(3), expires TIMESTAMP(3), seller BIGINT, category BIGINT, extra STRING)
  WITH ('connector' = 'filesystem', 'format' = 'csv', 'path' = '$FOLDER/auction.csv');
CREATE TABLE bid (auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, url STRING,
                  date_time TIMESTAMP(3), extra STRING)
  WITH ('connector' = 'filesystem', 'format' = 'csv', 'path' = '$FOLDER/bid.csv');
-- Only the queries that need watermarks pay for them.
CREATE TABLE timed_person (WATERMARK FOR date_time AS date_time - INTERVAL '0.001' SECOND) LIKE person;
CREATE TABLE timed_auction (WATERMARK FOR date_time AS date_time - INTERVAL '0.001' SECOND) LIKE auction;
CREATE TABLE timed_bid (WATERMARK FOR date_time AS date_time - INTERVAL '0.001' SECOND) LIKE bid;

-- name: q4
-- Flink's avg of integers is an integer.
SELECT category, avg(CAST(price AS DOUBLE)) FROM (
  SELECT a.id, a.category, max(b.price) AS price
  FROM auction a JOIN bid b ON b.auction = a.id AND b.date_time BETWEEN a.date_time AND a.expires
  GROUP BY a.id, a.category)
GROUP BY category;

-- name: q5
WITH counts AS (
  SELECT window_start, window_end, auction, count(*) AS bids
  FROM TABLE(HOP(TABLE timed_bid, DESCRIPTOR(date_time), INTERVAL '2' SECOND, INTERVAL '10' SECOND))
  GROUP BY window_start, window_end, auction),
most AS (SELECT window_start, window_end, max(bids) AS bids FROM counts GROUP BY window_start, window_end)
SELECT c.window_end, c.auction, c.bids
FROM counts c JOIN most m ON c.window_start = m.window_start AND c.window_end = m.window_end AND c.bids = m.bids;

-- name: q6
-- Flink SQL cannot hold a group back until a time that is one of its columns, so it would also average open auctions.

-- name: q7
WITH bids AS (SELECT * FROM TABLE(TUMBLE(TABLE timed_bid, DESCRIPTOR(date_time), INTERVAL '10' SECOND))),
best AS (SELECT window_start, window_end, max(price) AS price FROM bids GROUP BY window_start, window_end)
SELECT b.auction, b.price, b.bidder, CAST(b.date_time AS TIMESTAMP(3)), b.extra
FROM bids b JOIN best m ON b.window_start = m.window_start AND b.window_end = m.window_end AND b.price = m.price;

-- name: q8
WITH people AS (
  SELECT window_start, window_end, id, name
  FROM TABLE(TUMBLE(TABLE timed_person, DESCRIPTOR(date_time), INTERVAL '10' SECOND))
  GROUP BY window_start, window_end, id, name),
sellers AS (
  SELECT window_start, window_end, seller
  FROM TABLE(TUMBLE(TABLE timed_auction, DESCRIPTOR(date_time), INTERVAL '10' SECOND))
  GROUP BY window_start, window_end, seller)
SELECT p.id, p.name, p.window_start
FROM people p JOIN sellers s ON p.window_start = s.window_start AND p.window_end = s.window_end AND p.id = s.seller;

-- name: q9
SELECT id, item_name, description, initial_bid, reserve, date_time, expires, seller, category, extra,
       bidder, price, bid_time, bid_extra
FROM (
  SELECT a.*, b.bidder, b.price, b.date_time AS bid_time, b.extra AS bid_extra,
         row_number() OVER (PARTITION BY a.id ORDER BY b.price DESC, b.date_time, b.bidder, b.extra) AS place
  FROM auction a JOIN bid b ON b.auction = a.id AND b.date_time BETWEEN a.date_time AND a.expires)
WHERE place = 1;

-- name: q10
SELECT auction, bidder, price, date_time, extra, date_format(date_time, 'yyyy-MM-dd'), date_format(date_time, 'HH:mm')
FROM bid;

-- name: q11
-- Flink joins bids that are exactly the gap apart, and streamsql does not, so the gap is a millisecond less.
SELECT bidder, count(*), window_start, window_end + INTERVAL '0.001' SECOND
FROM TABLE(SESSION(TABLE timed_bid PARTITION BY bidder, DESCRIPTOR(date_time), INTERVAL '9.999' SECOND))
GROUP BY bidder, window_start, window_end;

-- name: q12
-- Flink drops the windows on the clock that are open when its input ends, so its totals fall short.

-- name: q13
-- Files cannot be looked up. A temporal join, unlike a plain one, does not keep every bid.
CREATE TABLE side (`key` BIGINT PRIMARY KEY NOT ENFORCED, `value` STRING,
                   since AS CAST('2000-01-01 00:00:00' AS TIMESTAMP(3)), WATERMARK FOR since AS since)
  WITH ('connector' = 'filesystem', 'format' = 'csv', 'path' = '$FOLDER/side.csv');
SELECT b.auction, b.bidder, b.price, b.date_time, s.`value`
FROM (SELECT *, auction % 10000 AS side_key FROM timed_bid) b
JOIN side FOR SYSTEM_TIME AS OF b.date_time AS s ON s.`key` = b.side_key;

-- name: q14
SELECT auction, bidder, 0.908 * price,
       CASE WHEN hour(date_time) BETWEEN 8 AND 18 THEN 'day'
            WHEN hour(date_time) NOT BETWEEN 7 AND 19 THEN 'night' ELSE 'other' END,
       date_time, extra, char_length(extra) - char_length(replace(extra, 'c', ''))
FROM bid WHERE 0.908 * price > 1000000 AND 0.908 * price < 50000000;

-- name: q15
WITH banded AS (
  SELECT date_format(date_time, 'yyyy-MM-dd') AS `day`, auction, bidder,
         CASE WHEN price < 10000 THEN 1 WHEN price < 1000000 THEN 2 ELSE 3 END AS band FROM bid)
SELECT `day`,
  count(*), count(*) FILTER (WHERE band = 1), count(*) FILTER (WHERE band = 2), count(*) FILTER (WHERE band = 3),
  count(DISTINCT bidder), count(DISTINCT bidder) FILTER (WHERE band = 1),
  count(DISTINCT bidder) FILTER (WHERE band = 2), count(DISTINCT bidder) FILTER (WHERE band = 3),
  count(DISTINCT auction), count(DISTINCT auction) FILTER (WHERE band = 1),
  count(DISTINCT auction) FILTER (WHERE band = 2), count(DISTINCT auction) FILTER (WHERE band = 3)
FROM banded GROUP BY `day`;

-- name: q16
WITH banded AS (
  SELECT channel, date_format(date_time, 'yyyy-MM-dd') AS `day`, date_format(date_time, 'HH:mm') AS `minute`,
         auction, bidder, CASE WHEN price < 10000 THEN 1 WHEN price < 1000000 THEN 2 ELSE 3 END AS band FROM bid)
SELECT channel, `day`, max(`minute`),
  count(*), count(*) FILTER (WHERE band = 1), count(*) FILTER (WHERE band = 2), count(*) FILTER (WHERE band = 3),
  count(DISTINCT bidder), count(DISTINCT bidder) FILTER (WHERE band = 1),
  count(DISTINCT bidder) FILTER (WHERE band = 2), count(DISTINCT bidder) FILTER (WHERE band = 3),
  count(DISTINCT auction), count(DISTINCT auction) FILTER (WHERE band = 1),
  count(DISTINCT auction) FILTER (WHERE band = 2), count(DISTINCT auction) FILTER (WHERE band = 3)
FROM banded GROUP BY channel, `day`;

-- name: q17
SELECT auction, date_format(date_time, 'yyyy-MM-dd'), count(*),
  count(*) FILTER (WHERE price < 10000), count(*) FILTER (WHERE price BETWEEN 10000 AND 999999),
  count(*) FILTER (WHERE price >= 1000000), min(price), max(price), avg(CAST(price AS DOUBLE)), sum(price)
FROM bid GROUP BY auction, date_format(date_time, 'yyyy-MM-dd');

-- name: q18
SELECT auction, bidder, price, channel, url, date_time, extra
FROM (SELECT *, row_number() OVER (PARTITION BY bidder, auction ORDER BY proctime() DESC) AS place FROM bid)
WHERE place = 1;

-- name: q22
SELECT auction, bidder, price, channel, split_index(url, '/', 3), split_index(url, '/', 4), split_index(url, '/', 5)
FROM bid;
