CREATE TABLE t STORED AS PARQUET AS SELECT pos AS n, pos % 7 AS day FROM (SELECT posexplode(split(space(19999), ' '))) t;
SELECT abs(`$estimate_distinct`(n) - 20000) < 1500, `$estimate_distinct`(day) FROM t;
CREATE EXTERNAL TABLE copy LIKE FILE PARQUET '${hiveconf:hive.metastore.warehouse.dir}/t/000000_0'
LOCATION '${hiveconf:hive.metastore.warehouse.dir}/t';
ANALYZE TABLE copy COMPUTE STATISTICS FOR COLUMNS day;
DESCRIBE FORMATTED copy day;
