-- A renamed column keeps its values, and a changed one is converted as ORC's reader does.
SET hive.metastore.disallow.incompatible.col.type.changes=false;
CREATE TABLE t (a DOUBLE, b STRING, c DECIMAL(6,3), d INT, e FLOAT, f STRUCT<x:INT>) STORED AS ORC;
INSERT INTO t SELECT 300.9, '12', 1.5, 60, 0.1, named_struct('x', 1) UNION ALL SELECT -7.9, '1.5', 20, NULL, NULL, NULL;
ALTER TABLE t CHANGE a small TINYINT;
ALTER TABLE t CHANGE b b INT;
ALTER TABLE t CHANGE c c STRING;
ALTER TABLE t CHANGE d d TIMESTAMP;
ALTER TABLE t CHANGE e e STRING;
ALTER TABLE t CHANGE f f STRUCT<x:BIGINT,y:STRING>;
ALTER TABLE t ADD COLUMNS (g INT);
SELECT * FROM t ORDER BY c;
CREATE TABLE bytes STORED AS ORC AS SELECT CAST('hi' AS BINARY) AS b;
ALTER TABLE bytes CHANGE b b STRING;
SELECT * FROM bytes;
