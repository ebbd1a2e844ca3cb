-- Local item suggestion: who in Oregon, Idaho or California is selling in category 10?
-- The join is written out as an aggregate over both streams, merged.
INCLUDE 'schema.sql';

CREATE STREAM notice (is_auction BOOLEAN, who INT, full_name TEXT, town TEXT, region TEXT, item INT) AS
SELECT FALSE, person_id, name, city, state, NULL FROM person WHERE state IN ('OR', 'ID', 'CA')
UNION
SELECT TRUE, seller_id, NULL, NULL, NULL, auction_id FROM auction WHERE category_id = 10;

AGGREGATE suggest(is_auction BOOLEAN, who INT, full_name TEXT, town TEXT, region TEXT, item INT)
    : (name TEXT, city TEXT, state TEXT, auction_id INT) {
  TABLE resident(id INT, name TEXT, city TEXT, state TEXT);
  TABLE unclaimed(seller INT, lot INT);  -- auctions whose seller may yet register

  INITIALIZE: ITERATE: {
    INSERT INTO RETURN SELECT name, city, state, item FROM resident WHERE is_auction AND id = who;
    INSERT INTO unclaimed VALUES (who, item) WHERE is_auction AND SQLCODE <> 0;

    INSERT INTO resident VALUES (who, full_name, town, region) WHERE NOT is_auction;
    INSERT INTO RETURN SELECT full_name, town, region, lot FROM unclaimed WHERE NOT is_auction AND seller = who;
  }
};

SELECT suggest(is_auction, who, full_name, town, region, item) FROM notice;
