-- Average selling price: the mean price of each seller's last ten sales.
INCLUDE 'schema.sql';
INCLUDE 'sale.sql';

WINDOW AGGREGATE moving_mean(amount INT) : DOUBLE {
  TABLE tally(total INT, n INT) AS VALUES (0, 0);

  INITIALIZE: ITERATE: {
    UPDATE tally SET total = total + amount, n = n + 1;
    INSERT INTO RETURN SELECT CAST(total AS DOUBLE) / n FROM tally;
  }
  EXPIRE: {
    UPDATE tally SET total = total - amount, n = n - 1;
  }
};

CREATE STREAM averages (seller_id, average) AS
SELECT seller_id, moving_mean(price) OVER (PARTITION BY seller_id ROWS 9 PRECEDING) FROM sale;

-- Each seller's latest average, so that --final gives the answer.
SELECT * FROM averages [PARTITION BY seller_id ROWS 1];
