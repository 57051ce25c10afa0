-- The same rows come back from every format that is written.
CREATE TABLE source AS
SELECT 1 AS id, CAST('0001-01-01 00:00:00.000000001' AS TIMESTAMP) AS at, CAST(-1.5 AS DECIMAL(5,2)) AS price,
       array('a', NULL) AS tags, map('k', named_struct('day', DATE '1500-03-01')) AS attrs;
CREATE TABLE as_parquet STORED AS PARQUET AS SELECT * FROM source;
CREATE TABLE as_json STORED AS JSONFILE AS SELECT * FROM as_parquet;
SET hive.exec.compress.output=true;
SET mapreduce.output.fileoutputformat.compress.codec=org.apache.hadoop.io.compress.GzipCodec;
CREATE TABLE as_sequence STORED AS SEQUENCEFILE AS SELECT * FROM as_json;
CREATE TABLE as_rcfile STORED AS RCFILE AS SELECT * FROM as_sequence;
CREATE TABLE as_gzip AS SELECT * FROM as_rcfile;
SELECT *, INPUT__FILE__NAME LIKE '%.gz' FROM as_gzip;
