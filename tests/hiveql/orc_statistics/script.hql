-- Stripes are skipped by their bounds, and no row is lost by it.
CREATE TABLE t (n INT, s STRING, day DATE, at TIMESTAMP, price DECIMAL(5,2), ok BOOLEAN, d DOUBLE) STORED AS ORC;
INSERT INTO t VALUES (1, 'a', '1000-01-01', '1960-01-01 00:00:00.5', -1.5, false, 1), (2, '', '2020-01-01', '2020-01-01 00:00:00.000000001', 0, false, 2);
INSERT INTO t VALUES (10, '北区', '2024-02-29', '2024-02-29 23:59:59.999999999', 999.99, true, CAST('NaN' AS DOUBLE)), (NULL, NULL, NULL, NULL, NULL, NULL, 3);
INSERT INTO t (d) VALUES (4);
SELECT count(*), count(n), min(n), max(n), min(day), max(at), max(s), min(price) FROM t;
SELECT n FROM t WHERE n > 2;
SELECT n FROM t WHERE s > 'z' OR s = '' ORDER BY n;
SELECT n FROM t WHERE day = DATE '1000-01-01';
SELECT n FROM t WHERE at > TIMESTAMP '2024-02-29 23:59:59.999' OR at = TIMESTAMP '1960-01-01 00:00:00.5' ORDER BY n;
SELECT n FROM t WHERE price >= 999.99 AND ok;
SELECT n FROM t WHERE d > 100;
SELECT d FROM t WHERE n IS NULL ORDER BY d;
