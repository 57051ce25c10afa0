-- Files that Hive 2.3.9 wrote, and the rows that it reads from them.
CREATE EXTERNAL TABLE parquet_types (
  id INT, tiny TINYINT, small SMALLINT, big BIGINT, f FLOAT, d DOUBLE, ok BOOLEAN,
  s STRING, vc VARCHAR(8), ch CHAR(4), bin BINARY, day DATE, ts TIMESTAMP,
  d5 DECIMAL(5,2), d18 DECIMAL(18,4), d38 DECIMAL(38,10),
  tags ARRAY<STRING>, attrs MAP<STRING,INT>, place STRUCT<city:STRING,zip:INT>,
  items ARRAY<STRUCT<sku:STRING,qty:INT>>)
STORED AS PARQUET LOCATION '${hivevar:case_dir}/data';
SELECT * FROM parquet_types ORDER BY id;
