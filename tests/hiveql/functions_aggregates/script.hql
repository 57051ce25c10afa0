CREATE TABLE readings (id INT, site STRING, n INT, d DOUBLE, m DECIMAL(3,2), s STRING, day DATE) ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' NULL DEFINED AS '';
LOAD DATA LOCAL INPATH 'rows.csv' INTO TABLE readings;
SELECT site, count(*), count(n), sum(n), avg(n), sum(d), avg(d), sum(m), avg(m), sum(s), avg(s), min(s),
  max(day), min(d), max(m), max(struct(n, id)), min(array(id)), max(n > 2), sort_array(collect_list(n)),
  sort_array(collect_set(s)) FROM readings GROUP BY site ORDER BY site;
SELECT site, count(DISTINCT n), sum(DISTINCT n), avg(DISTINCT n), count(DISTINCT n, s), sum(DISTINCT m),
  sum(cast(m AS DECIMAL(38,2))) FROM readings GROUP BY site ORDER BY site;
SELECT site, round(var_pop(n), 9), round(stddev(d), 9), round(covar_pop(n, d), 9),
  round(covar_samp(id, d), 9), round(corr(id, d), 9), round(regr_slope(d, id), 9),
  round(regr_intercept(d, id), 9), round(regr_r2(d, id), 9), regr_count(n, d), regr_avgx(n, d),
  regr_avgy(n, d), round(regr_sxx(d, id), 9),
  round(regr_sxy(d, id), 9) FROM readings GROUP BY site ORDER BY site;
SELECT site, percentile(n, 0.25), percentile(n, array(0.0, 0.5)), percentile_approx(d, 0.5),
  percentile_approx(n, array(0.1, 0.9)), histogram_numeric(n, 2) FROM readings GROUP BY site ORDER BY site;
SELECT count(*), count(DISTINCT n), sum(n), avg(m), max(d), collect_list(n), percentile(n, 0.5),
  var_pop(d) FROM readings WHERE id > 9;
