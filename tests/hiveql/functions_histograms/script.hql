CREATE TABLE spread AS SELECT (pos * 37) % 101 AS x FROM (SELECT posexplode(split(space(149), ' ')) AS (pos, blank)) numbers;
SELECT histogram_numeric(x, 4), percentile_approx(x, array(0.1, 0.5, 0.9), 10),
  percentile_approx(x, 0.5) FROM spread;
