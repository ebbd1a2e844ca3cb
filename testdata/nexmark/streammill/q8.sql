-- New users: the auctions opened by people who registered in the last twelve hours.
INCLUDE 'schema.sql';

-- People come first, so that an auction finds a seller who registered at the same instant.
CREATE STREAM notice (is_auction BOOLEAN, who INT, full_name TEXT, item INT, seen TIMESTAMP) AS
SELECT FALSE, person_id, name, NULL, reg_time FROM person
UNION
SELECT TRUE, seller_id, NULL, auction_id, input_time FROM auction;

AGGREGATE new_sellers(is_auction BOOLEAN, who INT, full_name TEXT, item INT, seen TIMESTAMP)
    : (person_id INT, name TEXT, auction_id INT) {
  TABLE newcomer(id INT, name TEXT, new_until TIMESTAMP);

  INITIALIZE: ITERATE: {
    DELETE FROM newcomer WHERE new_until <= seen;
    INSERT INTO newcomer VALUES (who, full_name, seen + 12 HOURS) WHERE NOT is_auction;
    INSERT INTO RETURN SELECT id, name, item FROM newcomer WHERE is_auction AND id = who;
  }
};

SELECT new_sellers(is_auction, who, full_name, item, seen) FROM notice;
