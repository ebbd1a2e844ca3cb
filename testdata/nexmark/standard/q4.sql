-- Average price for a category: the mean of its auctions' best bids.
INCLUDE 'schema.sql';

WITH best AS (
  SELECT a.id, a.category, max(b.price) AS price
  FROM auction a JOIN bid b ON b.auction = a.id AND b.date_time BETWEEN a.date_time AND a.expires
  GROUP BY a.id, a.category)
SELECT category, avg(price) FROM best GROUP BY category;
