-- Average closing price: the mean price of the sales in each category.
INCLUDE 'schema.sql';
INCLUDE 'sale.sql';

AGGREGATE running_mean(amount INT) : DOUBLE {
  TABLE tally(total INT, n INT) AS VALUES (0, 0);

  INITIALIZE: ITERATE: {
    UPDATE tally SET total = total + amount, n = n + 1;
    INSERT INTO RETURN SELECT CAST(total AS DOUBLE) / n FROM tally;
  }
};

CREATE STREAM averages (category_id, average) AS
SELECT category_id, running_mean(price) FROM sale GROUP BY category_id;

-- Each category's latest average, so that --final gives the answer.
SELECT * FROM averages [PARTITION BY category_id ROWS 1];
