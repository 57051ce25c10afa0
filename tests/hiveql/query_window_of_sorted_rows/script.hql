-- A window with no ORDER BY sees the rows as its subquery sorted them.
CREATE TABLE t AS SELECT i % 3 AS k, i * 7 % 10 AS v FROM (SELECT posexplode(split(space(9), ' ')) AS (i, blank)) n;

SELECT k, v FROM (
  SELECT k, v, row_number() OVER (PARTITION BY k) AS nth FROM (SELECT * FROM t DISTRIBUTE BY k SORT BY k, v DESC) s) x
WHERE nth = 1 ORDER BY k;

SELECT k, v, lag(v) OVER (PARTITION BY k), first_value(v) OVER (PARTITION BY k), rank() OVER (PARTITION BY k),
       sum(v) OVER (PARTITION BY k), sum(v) OVER (PARTITION BY k ROWS BETWEEN 1 PRECEDING AND CURRENT ROW)
FROM (SELECT * FROM t DISTRIBUTE BY k SORT BY k, v DESC) s ORDER BY k, v;

SELECT k, v, collect_list(v) OVER (PARTITION BY k) FROM (SELECT * FROM t DISTRIBUTE BY k SORT BY k, v DESC) s ORDER BY k, v;

SELECT v, row_number() OVER () AS nth FROM (SELECT * FROM t ORDER BY v DESC) s WHERE k = 1 ORDER BY nth;

-- Groups have no such order.
SELECT max(nth) FROM (SELECT k, row_number() OVER () AS nth FROM (SELECT * FROM t ORDER BY v DESC) s GROUP BY k) x;
