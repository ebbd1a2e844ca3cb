-- Each minute: the share of requests that failed, and how slow the slowest were.
-- The log is nginx's common format, with $request_time at the end of the line.

-- A line is written when its request ends, and several workers write, so times are a little out of order.
CREATE STREAM request (at TIMESTAMP, path TEXT, status INT, seconds DECIMAL(9,3))
  ORDER BY at LATENESS 5 SECONDS
  SOURCE 'access.log' WITH (
    format = 'regex',
    pattern = '\[(?P<at>[^\]]+)\] "\S+ (?P<path>\S+) [^"]*" (?P<status>\d+) \d+ (?P<seconds>[\d.]+)$',
    time_format = 'dd/MMM/yyyy:HH:mm:ss Z');

SELECT window_start AS minute,
       count(*) AS requests,
       round(100.0 * count(*) FILTER (WHERE status >= 500) / count(*), 1) AS error_percent,
       round(quantile(seconds * 1000, 0.99)) AS p99_ms
FROM request [TUMBLE 1 MINUTE]
WHERE url_path(path) <> '/health';
