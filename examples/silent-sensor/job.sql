-- Report a sensor that has sent nothing for 30 seconds. No row says that it has stopped, so the stream is
-- timed by the clock, which moves on when every sensor is silent too.

CREATE STREAM reading (sensor TEXT, celsius DOUBLE) ORDER BY INTERNAL AS received SOURCE 'tcp://:9000';

-- A session is a run of readings, and it ends when the gap after its last one reaches 30 seconds.
SELECT sensor, max(received) AS last_heard, last_value(celsius) AS last_celsius
FROM reading [PARTITION BY sensor SESSION 30 SECONDS]
GROUP BY sensor;
