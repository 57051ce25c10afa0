CREATE TABLE readings (id INT, site STRING, n INT, d DOUBLE, m DECIMAL(3,2), s STRING, day DATE) ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' NULL DEFINED AS '';
LOAD DATA LOCAL INPATH 'rows.csv' INTO TABLE readings;
SELECT id, row_number() OVER w, rank() OVER w, dense_rank() OVER w, percent_rank() OVER w,
  cume_dist() OVER w, ntile(3) OVER w, lag(n) OVER w, lead(s, 2, 'none') OVER w, lag(n, 1, id) OVER w,
  first_value(d, true) OVER w, last_value(d) OVER w, last_value(d, true) OVER w FROM readings
  WINDOW w AS (PARTITION BY site ORDER BY id DESC) ORDER BY id;
SELECT id, sum(n) OVER w, sum(d) OVER w, avg(m) OVER w, count(d) OVER w, min(s) OVER w, max(d) OVER w,
  collect_list(n) OVER w, first_value(s) OVER w, last_value(s, true) OVER w,
  round(var_pop(id) OVER w, 9) FROM readings
  WINDOW w AS (ORDER BY id ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING) ORDER BY id;
SELECT id, count(DISTINCT n) OVER (PARTITION BY site), sum(DISTINCT n) OVER (PARTITION BY site),
  percentile(n, 0.5) OVER (PARTITION BY site), sum(id) OVER (PARTITION BY site ORDER BY n NULLS FIRST),
  sum(id) OVER (PARTITION BY site ORDER BY n NULLS FIRST RANGE BETWEEN 2 PRECEDING AND CURRENT ROW) FROM readings ORDER BY id;
