-- The stream sale, for q4 and q6: when an auction with bids expires, it is sold for the highest.
INCLUDE 'schema.sql';

CREATE STREAM sale AS
SELECT ISTREAM(a.auction_id, a.seller_id, a.category_id, max(b.price) AS price)
FROM auction [RANGE UNBOUNDED] a, bid [RANGE UNBOUNDED] b
WHERE b.auction_id = a.auction_id AND b.bid_time BETWEEN a.input_time AND a.expire_date
  AND a.expire_date <= CURRENT_TIME
GROUP BY a.auction_id, a.seller_id, a.category_id;
