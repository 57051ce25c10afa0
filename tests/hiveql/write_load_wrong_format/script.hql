CREATE TABLE columnar STORED AS PARQUET AS SELECT 'a' AS word;
CREATE TABLE lines (word STRING);
LOAD DATA INPATH '${hiveconf:hive.metastore.warehouse.dir}/columnar' INTO TABLE lines;
