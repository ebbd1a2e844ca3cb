-- Linear Road, on the files of `streamsql gen linearroad`. Bind them with --source input=… and --source toll_history=….
-- Times are seconds, and a vehicle reports every 30. Lane 0 is the entry ramp, and lane 4 the exit. A segment is 5,280 feet.
CREATE STREAM input (type INT, time INT, vid INT, speed INT, xway INT, lane INT, dir INT, seg INT, pos INT, qid INT, day INT)
  ORDER BY time SOURCE 'input.csv';
CREATE TABLE toll_history (vid INT, day INT, xway INT, tolls INT) SOURCE 'toll_history.csv';

-- Each position report, with where the vehicle was at the one before, unless this starts a trip.
CREATE STREAM report AS
  SELECT time, vid, speed, xway, lane, dir, seg, pos,
         lag(pos) OVER (PARTITION BY vid RANGE 31 PRECEDING) AS last_pos,
         lag(lane) OVER (PARTITION BY vid RANGE 31 PRECEDING) AS last_lane
  FROM input WHERE type = 0;

-- A segment's traffic in each minute, and its latest average velocity, which is over five of them.
CREATE STREAM traffic AS
  SELECT xway, dir, seg, avg(speed) AS speed, count(*) AS cars
  FROM (SELECT xway, dir, seg, avg(speed) AS speed FROM report [TUMBLE 60] GROUP BY xway, dir, seg, vid) GROUP BY xway, dir, seg;
CREATE STREAM velocity AS
  SELECT xway, dir, seg, round(avg(speed))::INT AS lav FROM traffic [RANGE 300 SLIDE 60] GROUP BY xway, dir, seg;

-- Four reports from one place are a stop, and two vehicles stopped in one place an accident. It is a danger for five segments.
CREATE STREAM stopped AS
  SELECT * FROM report WHERE pos = last_pos AND lane = last_lane AND lane BETWEEN 1 AND 3
  QUALIFY count(*) OVER (PARTITION BY vid RANGE 61 PRECEDING) = 3;
CREATE STREAM accident AS
  RSTREAM(SELECT xway, dir, seg FROM stopped [PARTITION BY vid ROWS 1 RANGE 30] GROUP BY xway, dir, seg, lane, pos HAVING count(*) > 1) EVERY 1;
CREATE STREAM danger AS
  SELECT xway, dir, seg - miles * (1 - 2 * dir) AS seg, arg_min(seg, miles) AS accident_seg
  FROM accident [TUMBLE 60], generate_series(0, 4) AS upstream (miles) GROUP BY 1, 2, 3;

-- A vehicle that enters a segment is quoted a toll, by what was known as the minute began. It pays on entering the next.
CREATE STREAM entry AS
  SELECT time, vid, lane, last_pos, accident_seg, coalesce(lav, 0) AS lav,
         CASE WHEN lav < 40 AND cars > 50 AND accident_seg IS NULL THEN 2 * (cars - 50) * (cars - 50) ELSE 0 END AS toll
  FROM report r
  LEFT JOIN traffic [RANGE 60] FOR SYSTEM_TIME AS OF r.time USING (xway, dir, seg)
  LEFT JOIN velocity [RANGE 60] FOR SYSTEM_TIME AS OF r.time USING (xway, dir, seg)
  LEFT JOIN danger [RANGE 60] FOR SYSTEM_TIME AS OF r.time USING (xway, dir, seg)
  WHERE seg IS DISTINCT FROM last_pos / 5280;
CREATE STREAM charge AS SELECT vid, lag(toll) OVER (PARTITION BY vid) AS due FROM entry QUALIFY last_pos IS NOT NULL AND due > 0;
CREATE VIEW account AS SELECT vid, sum(due) AS balance FROM charge GROUP BY vid;

SELECT 'toll', time, vid, lav, toll FROM entry WHERE lane <> 4;
SELECT 'accident', time, vid, accident_seg FROM entry WHERE lane <> 4 AND accident_seg IS NOT NULL;
SELECT 'balance', time, qid, coalesce(balance, 0) FROM input i LEFT JOIN account FOR SYSTEM_TIME AS OF i.time USING (vid) WHERE type = 2;
SELECT 'expenditure', time, qid, coalesce(tolls, 0) FROM input LEFT JOIN toll_history USING (vid, day, xway) WHERE type = 3;
