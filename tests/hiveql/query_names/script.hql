CREATE TABLE t (a INT, b STRING) PARTITIONED BY (p INT);
INSERT INTO t PARTITION (p = 7) VALUES (1, 'x'), (NULL, 'y');
-- Among a function's arguments, * leaves out the partition columns.
SELECT struct(*), * FROM t WHERE a = 1;
-- Of the columns that * gives one name, the name means the first.
SELECT b FROM (SELECT * FROM t JOIN t u ON t.b < u.b) j;
-- Lists with nothing in common are still unknown for NULL.
SELECT b, a IN (1, 2) AND a IN (3, 4) FROM t ORDER BY b;
SET hive.cli.print.header=true;
SELECT *, a + 1, rank() OVER (ORDER BY b) FROM (SELECT a, b, 0 FROM t) t WHERE a = 1;
SELECT CAST(a AS STRING) FROM t WHERE a = 1;
SET hive.cli.print.header=false;
SET hive.support.quoted.identifiers=none;
SELECT `(a)?+.+` FROM t ORDER BY b;
