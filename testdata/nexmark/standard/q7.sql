-- Highest bid: the top bids of every ten seconds.
INCLUDE 'schema.sql';

SELECT auction, price, bidder, date_time, extra FROM bid [TUMBLE 10 SECONDS]
WHERE price = (SELECT max(price) FROM bid [TUMBLE 10 SECONDS]);
