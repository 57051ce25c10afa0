CREATE TABLE t (n INT) STORED AS ORC;
INSERT INTO t VALUES (1), (2);
INSERT INTO t VALUES (3), (4);
ALTER TABLE t SET TBLPROPERTIES ('transactional'='true');
DELETE FROM t WHERE n = 3;
SELECT n, ROW__ID.writeid, ROW__ID.rowid, regexp_extract(INPUT__FILE__NAME, '/t/(.*)', 1) FROM t ORDER BY n;
ALTER TABLE t COMPACT 'major' AND WAIT;
UPDATE t SET n = 20 WHERE n = 2;
SELECT n FROM t ORDER BY n;

CREATE TABLE m (n INT) STORED AS ORC
TBLPROPERTIES ('transactional'='true', 'transactional_properties'='insert_only');
INSERT INTO m VALUES (1), (2);
INSERT INTO m VALUES (3);
ALTER TABLE m CONVERT TO ACID;
DELETE FROM m WHERE n = 1;
SELECT n FROM m ORDER BY n;
ALTER TABLE m SET TBLPROPERTIES ('transactional'='false');
