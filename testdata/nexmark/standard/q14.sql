-- Calculation: expressions and a user's function over the bids in a range of prices.
INCLUDE 'schema.sql';

CREATE FUNCTION count_char(s TEXT, c TEXT) RETURNS INT AS length(s) - length(replace(s, c, ''));
SELECT auction, bidder, 0.908 * price AS euros,
       CASE WHEN hour(date_time) BETWEEN 8 AND 18 THEN 'day'
            WHEN hour(date_time) NOT BETWEEN 7 AND 19 THEN 'night' ELSE 'other' END AS part_of_day,
       date_time, extra, count_char(extra, 'c')
FROM bid WHERE 0.908 * price > 1000000 AND 0.908 * price < 50000000;
