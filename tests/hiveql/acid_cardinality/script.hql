CREATE TRANSACTIONAL TABLE t (k INT, v INT);
INSERT INTO t VALUES (1, 0);
CREATE TABLE s (k INT, v INT);
INSERT INTO s VALUES (1, 1), (1, 2), (2, 3), (2, 4);
-- Several matches matter only where a matched row may change.
MERGE INTO t USING s ON t.k = s.k WHEN NOT MATCHED THEN INSERT VALUES (s.k, s.v);
SELECT * FROM t ORDER BY v;
-- Such a MERGE needs no transactional table.
MERGE INTO s USING (SELECT k + 1 AS k FROM t WHERE v < 4) x ON s.k = x.k
WHEN NOT MATCHED THEN INSERT (k) VALUES (x.k);
SELECT * FROM s WHERE k > 2;
MERGE INTO t USING s ON t.k = s.k WHEN MATCHED AND s.v = 1 THEN UPDATE SET v = s.v;
