-- The final answer of each query of testdata/nexmark/standard, for DuckDB. A query not listed here runs
-- as it stands there. DuckDB is told the types, so it spends nothing on guessing.

-- name: schema
CREATE VIEW person AS FROM read_csv('person.csv', header = true, auto_detect = false, columns = {
  id: 'BIGINT', name: 'TEXT', email: 'TEXT', credit_card: 'TEXT', city: 'TEXT', state: 'TEXT',
  date_time: 'TIMESTAMP', extra: 'TEXT'});
CREATE VIEW auction AS FROM read_csv('auction.csv', header = true, auto_detect = false, columns = {
  id: 'BIGINT', item_name: 'TEXT', description: 'TEXT', initial_bid: 'BIGINT', reserve: 'BIGINT',
  date_time: 'TIMESTAMP', expires: 'TIMESTAMP', seller: 'BIGINT', category: 'BIGINT', extra: 'TEXT'});
CREATE VIEW bid AS FROM read_csv('bid.csv', header = true, auto_detect = false, columns = {
  auction: 'BIGINT', bidder: 'BIGINT', price: 'BIGINT', channel: 'TEXT', url: 'TEXT',
  date_time: 'TIMESTAMP', extra: 'TEXT'});
CREATE VIEW side AS FROM read_csv('side.csv', header = true, auto_detect = false, columns = {key: 'BIGINT', value: 'TEXT'});
CREATE MACRO date_format(t, f) AS CASE f WHEN 'HH:mm' THEN strftime(t, '%H:%M') ELSE strftime(t, '%Y-%m-%d') END;
CREATE MACRO count_char(s, c) AS length(s) - length(replace(s, c, ''));

-- name: q5
WITH panes AS (SELECT time_bucket(INTERVAL 2 SECOND, date_time) AS pane, auction, count(*) AS n FROM bid GROUP BY ALL),
counts AS (SELECT pane + to_seconds(2 * k) AS window_end, auction, sum(n) AS bids FROM panes, range(1, 6) r(k) GROUP BY ALL)
SELECT window_end, auction, bids FROM counts QUALIFY bids = max(bids) OVER (PARTITION BY window_end);

-- name: q6
WITH sold AS (
  SELECT a.id, a.seller, a.expires, max(b.price) AS price
  FROM auction a JOIN bid b ON b.auction = a.id AND b.date_time BETWEEN a.date_time AND a.expires GROUP BY ALL)
SELECT seller, avg(price)
FROM (FROM sold QUALIFY row_number() OVER (PARTITION BY seller ORDER BY expires DESC, id DESC) <= 10) GROUP BY seller;

-- name: q7
SELECT auction, price, bidder, date_time, extra FROM bid
QUALIFY price = max(price) OVER (PARTITION BY time_bucket(INTERVAL 10 SECOND, date_time));

-- name: q8
SELECT DISTINCT p.id, p.name, time_bucket(INTERVAL 10 SECOND, p.date_time)
FROM person p JOIN auction a ON a.seller = p.id
 AND time_bucket(INTERVAL 10 SECOND, p.date_time) = time_bucket(INTERVAL 10 SECOND, a.date_time);

-- name: q11
WITH times AS (SELECT bidder, date_time, count(*) AS n FROM bid GROUP BY ALL),
marked AS (SELECT *, coalesce(date_time - lag(date_time) OVER (PARTITION BY bidder ORDER BY date_time) >= INTERVAL 10 SECOND, true) AS opens FROM times),
numbered AS (SELECT *, sum(opens::INT) OVER (PARTITION BY bidder ORDER BY date_time) AS run FROM marked)
SELECT bidder, sum(n), min(date_time), max(date_time) + INTERVAL 10 SECOND FROM numbered GROUP BY bidder, run;

-- name: q12
SELECT bidder, count(*) FROM bid GROUP BY bidder;

-- name: q13
SELECT b.auction, b.bidder, b.price, b.date_time, s.value FROM bid b JOIN side s ON s.key = b.auction % 10000;

-- name: q14
SELECT auction, bidder, 0.908 * price,
       CASE WHEN hour(date_time) BETWEEN 8 AND 18 THEN 'day'
            WHEN hour(date_time) NOT BETWEEN 7 AND 19 THEN 'night' ELSE 'other' END,
       date_time, extra, count_char(extra, 'c')
FROM bid WHERE 0.908 * price > 1000000 AND 0.908 * price < 50000000;

-- name: q18
-- With this optimizer on, DuckDB 1.5.1 swaps the columns auction and bidder. The other queries keep it.
SET disabled_optimizers = 'top_n_window_elimination';
SELECT * EXCLUDE (line) FROM (SELECT *, row_number() OVER () AS line FROM bid)
QUALIFY row_number() OVER (PARTITION BY bidder, auction ORDER BY line DESC) = 1;
