-- Auction statistics: the number and prices of each auction's bids, by day.
INCLUDE 'schema.sql';

SELECT auction, date_format(date_time, 'yyyy-MM-dd') AS day, count(*),
  count(*) FILTER (WHERE price < 10000), count(*) FILTER (WHERE price BETWEEN 10000 AND 999999),
  count(*) FILTER (WHERE price >= 1000000), min(price), max(price), avg(price), sum(price)
FROM bid GROUP BY auction, date_format(date_time, 'yyyy-MM-dd');
