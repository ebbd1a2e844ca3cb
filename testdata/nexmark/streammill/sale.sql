-- The stream sale, for q4_closed and q6: an auction with bids is sold for the highest, as soon as
-- a later event shows that it has expired.
INCLUDE 'schema.sql';

-- Auctions come first, so that a bid finds one that opened at the same instant.
CREATE STREAM activity (is_bid BOOLEAN, item INT, who INT, kind INT, amount INT, deadline TIMESTAMP, seen TIMESTAMP) AS
SELECT FALSE, auction_id, seller_id, category_id, NULL, expire_date, input_time FROM auction
UNION
SELECT TRUE, auction_id, NULL, NULL, price, NULL, bid_time FROM bid;

AGGREGATE auctioneer(is_bid BOOLEAN, item INT, who INT, kind INT, amount INT, deadline TIMESTAMP, seen TIMESTAMP)
    : (auction_id INT, seller_id INT, category_id INT, price INT) {
  TABLE lot(id INT, seller INT, category INT, best INT, closes TIMESTAMP);

  INITIALIZE: ITERATE: {
    INSERT INTO RETURN
    SELECT id, seller, category, best FROM lot WHERE closes < seen AND best IS NOT NULL ORDER BY closes, id;
    DELETE FROM lot WHERE closes < seen;

    INSERT INTO lot VALUES (item, who, kind, NULL, deadline) WHERE NOT is_bid;
    UPDATE lot SET best = amount WHERE is_bid AND id = item AND (best IS NULL OR best < amount);
  }
  TERMINATE: {
    INSERT INTO RETURN SELECT id, seller, category, best FROM lot WHERE best IS NOT NULL ORDER BY closes, id;
  }
};

CREATE STREAM sale AS SELECT auctioneer(is_bid, item, who, kind, amount, deadline, seen) FROM activity;
