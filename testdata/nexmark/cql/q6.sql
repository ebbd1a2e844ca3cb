-- Average selling price: the mean price of each seller's last ten sales.
INCLUDE 'schema.sql';
INCLUDE 'sale.sql';

SELECT seller_id, avg(price) AS average
FROM sale [PARTITION BY seller_id ROWS 10]
GROUP BY seller_id;
