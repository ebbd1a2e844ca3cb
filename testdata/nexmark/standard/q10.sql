-- Log to a file system: every bid, with the day and minute to file it under.
INCLUDE 'schema.sql';

SELECT auction, bidder, price, date_time, extra,
       date_format(date_time, 'yyyy-MM-dd') AS day, date_format(date_time, 'HH:mm') AS minute
FROM bid;
