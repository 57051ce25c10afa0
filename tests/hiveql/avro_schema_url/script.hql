-- A schema in a file gives the columns, and old partitions are read by its aliases and defaults.
CREATE TABLE plays (title STRING, seen TIMESTAMP, extra MAP<STRING,INT>) PARTITIONED BY (p INT) STORED AS AVRO;
INSERT INTO plays PARTITION (p=1) SELECT 'Rose', TIMESTAMP '2005-03-26 19:00:00.123456', map('k', 1);
ALTER TABLE plays SET TBLPROPERTIES ('avro.schema.url'='${hivevar:case_dir}/play.avsc');
INSERT INTO plays PARTITION (p=2) SELECT 'Blink', NULL, 'BAD', -12.5;
SELECT * FROM plays ORDER BY p;
INSERT INTO plays PARTITION (p=3) SELECT 'Utopia', NULL, 'UGLY', 0;
