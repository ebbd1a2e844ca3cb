-- Average selling price by seller: the mean of each seller's last ten closed auctions.
INCLUDE 'schema.sql';

CREATE STREAM sold AS
SELECT ISTREAM(a.id, a.seller, max(b.price) AS price)
FROM auction a JOIN bid b ON b.auction = a.id AND b.date_time BETWEEN a.date_time AND a.expires
WHERE a.expires <= CURRENT_TIME
GROUP BY a.id, a.seller;
SELECT seller, avg(price) FROM sold [PARTITION BY seller ROWS 10] GROUP BY seller;
