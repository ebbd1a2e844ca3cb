-- Highest bid: the top bids of every ten minutes.
INCLUDE 'schema.sql';

AGGREGATE highest(item INT, amount INT, who INT) : (auction_id INT, price INT, bidder_id INT) {
  TABLE leader(lot INT, best INT, bidder INT);  -- more than one row only on a tie

  INITIALIZE: ITERATE: {
    DELETE FROM leader WHERE best < amount;
    INSERT INTO leader VALUES (item, amount, who) WHERE NOT EXISTS (SELECT * FROM leader WHERE best > amount);
  }
  TERMINATE: {
    INSERT INTO RETURN SELECT lot, best, bidder FROM leader ORDER BY lot, bidder;
  }
};

SELECT highest(auction_id, price, bidder_id) OVER (RANGE 10 MINUTES PRECEDING SLIDE 10 MINUTES) FROM bid;
