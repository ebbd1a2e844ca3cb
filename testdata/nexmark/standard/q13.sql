-- Bounded side input: each bid with a value looked up in a table.
INCLUDE 'schema.sql';

CREATE TABLE side (key INT, value TEXT) SOURCE 'nexmark:side';
SELECT b.auction, b.bidder, b.price, b.date_time, s.value FROM bid b JOIN side s ON s.key = b.auction % 10000;
