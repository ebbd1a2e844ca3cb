-- The streams of the original NEXMark queries: 83 minutes of a generated auction.
-- To read other data, rebind them, as in --source bid=bid.csv.

REGISTER STREAM person (person_id INTEGER, name CHAR(20), email CHAR(20), credit_card INTEGER,
                        city CHAR(20), state CHAR(2), reg_time TIMESTAMP)
  ORDER BY reg_time SOURCE 'nexmark:person?events=5000&rate=1';
REGISTER STREAM auction (auction_id INTEGER, item_name CHAR(10), seller_id INTEGER, initial_price INTEGER,
                         category_id INTEGER, expire_date TIMESTAMP, input_time TIMESTAMP)
  ORDER BY input_time SOURCE 'nexmark:auction?events=5000&rate=1';
REGISTER STREAM bid (auction_id INTEGER, price INTEGER, bidder_id INTEGER, bid_time TIMESTAMP)
  ORDER BY bid_time SOURCE 'nexmark:bid?events=5000&rate=1';
