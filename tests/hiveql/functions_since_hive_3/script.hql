SELECT array_distinct(array(2, 1, 2, NULL)), array_union(array(1), array(2, 1)),
  array_intersect(array(1, 2, 2), array(2)), array_except(array(1, 2), array(2)),
  array_remove(array(1, 2, 1), 1), array_slice(array(1, 2, 3), 1, 2),
  array_join(array(1, NULL, 3), '-', '?'), array_min(array(2, NULL, 1)),
  map_keys(cast(NULL AS MAP<INT,INT>));
SELECT quote("it's"), trim(BOTH 'x' FROM 'xax'), typeof(1.50), typeof(upper(cast('a' AS CHAR(3)))),
  width_bucket(5, 0, 10, 4), sinh(0), trunc(cast(1.29 AS DECIMAL(5,3)), 1),
  greatest(10, 'a', DATE '2024-01-01'), 4.9E-324, pow(-8, 0.5D) > 1e308;
SELECT cast(TIMESTAMP '2024-07-09 15:04:05' AS STRING FORMAT 'DD Mon YYYY HH12:MI AM'),
  cast('09.07.2024' AS DATE FORMAT 'DD.MM.YYYY'),
  tumbling_window(TIMESTAMP '2024-07-09 15:04:05', INTERVAL '10' MINUTE),
  json_read('[{"a":1},{}]', 'array<struct<a:int>>');
SELECT rank(2) WITHIN GROUP (ORDER BY x), rank(2) WITHIN GROUP (ORDER BY x DESC NULLS LAST),
  percentile_cont(0.5) WITHIN GROUP (ORDER BY x), percentile_disc(0.5) WITHIN GROUP (ORDER BY x),
  approx_distinct(x) FROM (SELECT explode(array(1, 3, 3, 8, NULL)) AS x) numbers;
SELECT k,
  percentile(x, array(0.5, 1)) FROM (SELECT stack(3, 'a', NULL, 'b', 2, 'c', NULL) AS (k, x)) pairs GROUP BY k ORDER BY k;
-- A cast reads a timestamp in the session's zone; a comparison with a number reads it in UTC.
SET hive.local.time.zone=Asia/Shanghai;
SELECT cast(t AS BIGINT), cast(t AS DOUBLE), cast(t AS DECIMAL(10,1)), t = 28800.5D,
  cast(t AS TIMESTAMP WITH LOCAL TIME ZONE) FROM (SELECT explode(array(TIMESTAMP '1970-01-01 08:00:00.5')) AS t) times;
