-- Average closing price: the mean price of the sales in each category.
INCLUDE 'schema.sql';
INCLUDE 'sale.sql';

SELECT category_id, avg(price) AS average
FROM sale [RANGE UNBOUNDED]
GROUP BY category_id;
