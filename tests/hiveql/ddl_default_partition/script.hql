CREATE TABLE t (n INT) PARTITIONED BY (ok BOOLEAN, hour INT);
INSERT INTO t VALUES (1, true, NULL), (2, false, 7);
INSERT INTO t PARTITION (ok = true, hour = 7) VALUES (3);
SHOW PARTITIONS t WHERE hour = '__HIVE_DEFAULT_PARTITION__' OR NOT ok;

SET hive.exec.default.partition.name=unknown;
INSERT INTO t (ok, n) VALUES (false, 4);
SHOW PARTITIONS t PARTITION (ok = false);
SELECT n FROM t WHERE hour IS NULL ORDER BY n;
ALTER TABLE t DROP PARTITION (hour = 'unknown');
SELECT n FROM t ORDER BY n;
