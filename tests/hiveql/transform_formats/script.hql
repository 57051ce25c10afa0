CREATE TABLE t (id INT, name STRING, tags ARRAY<STRING>, scores MAP<STRING, INT>);
INSERT INTO t SELECT 1, 'a b', array('x', 'y'), map('k', 2) UNION ALL SELECT 2, NULL, array('z'), map('m', 3);
-- Nested values go as JSON, and NULL as \N. Without AS, all after the first tab is the value.
SELECT TRANSFORM (id, name, tags, scores) USING 'tr N n' FROM t ORDER BY key;
-- Fields that are missing or do not parse are NULL, and extra ones are dropped.
SELECT TRANSFORM (id, name, id) USING 'cat' AS (a DOUBLE, b INT) FROM t ORDER BY a DESC;
SELECT TRANSFORM (id) USING 'cat' AS (a, b) FROM t ORDER BY a LIMIT 1;
SELECT TRANSFORM (id, tags) ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' COLLECTION ITEMS TERMINATED BY '|'
  USING "tr ',|' ':+'" AS (n INT, items ARRAY<STRING>)
  ROW FORMAT DELIMITED FIELDS TERMINATED BY ':' COLLECTION ITEMS TERMINATED BY '+'
FROM t ORDER BY n;
-- No rows start no program, and a query needs no table.
SELECT TRANSFORM (id) USING 'wc -l' AS n FROM t WHERE id > 5;
SET my.greeting=hello;
SELECT TRANSFORM (1) USING 'printenv my_greeting' AS word;
-- The program gets what is left after GROUP BY, and a filter above it stays above it.
SELECT n FROM (SELECT TRANSFORM (count(*)) USING 'tr 2 7' AS (n INT) FROM t) c WHERE n = 7;
