-- A bar for each symbol and minute. A minute with no trade gets a flat bar at the last price, so a chart
-- has no holes.

CREATE STREAM trade (at TIMESTAMP, symbol TEXT, price DECIMAL(10,2), shares INT) ORDER BY at SOURCE 'trades.csv';

CREATE STREAM traded_bar AS
  SELECT symbol, window_end AS ended, first_value(price) AS open, max(price) AS high, min(price) AS low,
         last_value(price) AS close, sum(shares) AS volume
  FROM trade [TUMBLE 1 MINUTE]
  GROUP BY symbol;

-- Each symbol's latest bar, repeated every minute whether it is new or not.
CREATE STREAM latest_bar AS
  RSTREAM(SELECT CURRENT_TIME AS minute_end, * FROM traded_bar [PARTITION BY symbol ROWS 1]) EVERY 1 MINUTE;

SELECT minute_end - 1 MINUTE AS minute, symbol,
       CASE WHEN ended = minute_end THEN open ELSE close END AS open,
       CASE WHEN ended = minute_end THEN high ELSE close END AS high,
       CASE WHEN ended = minute_end THEN low ELSE close END AS low,
       close,
       CASE WHEN ended = minute_end THEN volume ELSE 0 END AS volume
FROM latest_bar;
