-- A room's thermometer and hygrometer report at their own pace. Average each over five minutes, pair the
-- averages, and flag the rooms where mould could grow. A room with only one of the two is still listed.

CREATE STREAM temperature (at TIMESTAMP, room TEXT, celsius DOUBLE) ORDER BY at SOURCE 'temperature.csv';
CREATE STREAM humidity (at TIMESTAMP, room TEXT, percent DOUBLE) ORDER BY at SOURCE 'humidity.csv';

CREATE VIEW warmth AS SELECT window_start, room, avg(celsius) AS celsius FROM temperature [TUMBLE 5 MINUTES] GROUP BY room;
CREATE VIEW damp AS SELECT window_start, room, avg(percent) AS percent FROM humidity [TUMBLE 5 MINUTES] GROUP BY room;

SELECT window_start, room, celsius, percent, celsius > 20 AND percent > 70 AS mould_risk
FROM warmth FULL JOIN damp USING (window_start, room);
