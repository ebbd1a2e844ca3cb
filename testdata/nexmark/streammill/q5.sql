-- Hot items: the auctions with the most bids in the last hour, every minute.
INCLUDE 'schema.sql';

AGGREGATE most_wanted(item INT) : (auction_id INT, bids INT) {
  TABLE tally(id INT, n INT) HASH(id);

  INITIALIZE: ITERATE: {
    UPDATE tally SET n = n + 1 WHERE id = item;
    INSERT INTO tally VALUES (item, 1) WHERE SQLCODE <> 0;
  }
  TERMINATE: {
    INSERT INTO RETURN SELECT id, n FROM tally WHERE n = (SELECT max(n) FROM tally) ORDER BY id;
  }
};

SELECT most_wanted(auction_id) OVER (RANGE 60 MINUTES PRECEDING SLIDE 1 MINUTE) FROM bid;
