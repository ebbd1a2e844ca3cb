-- What each customer bought in each visit to a shop. A visit ends after 30 minutes with no click or purchase.

CREATE STREAM click (at TIMESTAMP, customer TEXT, page TEXT) ORDER BY at SOURCE 'clicks.csv';
CREATE STREAM purchase (at TIMESTAMP, customer TEXT, amount DECIMAL(10,2)) ORDER BY at SOURCE 'purchases.csv';

CREATE STREAM activity AS
  SELECT customer, page, NULL AS amount FROM click
  UNION ALL
  SELECT customer, NULL, amount FROM purchase;

SELECT customer, window_start AS arrived, count(page) AS clicks, count(amount) AS purchases,
       coalesce(sum(amount), 0) AS spent
FROM activity [PARTITION BY customer SESSION 30 MINUTES]
GROUP BY customer;
