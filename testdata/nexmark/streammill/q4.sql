-- Average price by category, as Stream Mill's example defines it: whenever an auction closes, the
-- prices of all auctions still listed in its category join that category's running average, and
-- every category is reported. q4_closed.sql averages the closed auctions alone.
INCLUDE 'schema.sql';

CREATE STREAM activity (is_bid BOOLEAN, item INT, kind INT, amount INT, deadline TIMESTAMP, seen TIMESTAMP) AS
SELECT TRUE, auction_id, NULL, price, NULL, bid_time FROM bid
UNION
SELECT FALSE, auction_id, category_id, initial_price, expire_date, input_time FROM auction;

AGGREGATE listed_average(is_bid BOOLEAN, item INT, kind INT, amount INT, deadline TIMESTAMP, seen TIMESTAMP)
    : (category_id INT, average INT) {
  TABLE lot(id INT, category INT, best INT, closes TIMESTAMP);
  TABLE ledger(category INT, total INT, prices INT);

  INITIALIZE: ITERATE: {
    INSERT INTO ledger VALUES (kind, 0, 0) WHERE NOT is_bid AND kind NOT IN (SELECT category FROM ledger);
    INSERT INTO lot VALUES (item, kind, amount, deadline) WHERE NOT is_bid;

    UPDATE ledger
    SET total = total + (SELECT sum(best) FROM lot WHERE lot.category = ledger.category),
        prices = prices + (SELECT count(*) FROM lot WHERE lot.category = ledger.category)
    WHERE category IN (SELECT category FROM lot WHERE closes < seen);
    DELETE FROM lot WHERE closes < seen;
    INSERT INTO RETURN SELECT category, total / prices FROM ledger WHERE SQLCODE = 0 AND prices > 0;

    UPDATE lot SET best = amount WHERE is_bid AND id = item AND best < amount;
  }
};

SELECT listed_average(is_bid, item, kind, amount, deadline, seen) FROM activity;
