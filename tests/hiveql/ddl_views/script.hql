CREATE DATABASE base;
USE base;
CREATE TABLE t (n INT) PARTITIONED BY (p STRING);
INSERT INTO t VALUES (1, 'a');
CREATE VIEW default.first AS SELECT * FROM t;
CREATE MATERIALIZED VIEW default.totals STORED AS PARQUET AS SELECT count(*) AS n FROM t;
USE default;
-- A view finds its tables in the database that it was made in, and keeps its columns.
SELECT * FROM first;
ALTER TABLE base.t ADD COLUMNS (extra STRING);
SELECT * FROM first;
INSERT INTO base.t VALUES (2, 'x', 'b');
SELECT n FROM totals;
ALTER MATERIALIZED VIEW totals REBUILD;
SELECT n FROM totals;
SHOW VIEWS;
SHOW TABLES 'f*|t%';
ALTER VIEW first AS SELECT * FROM first;
