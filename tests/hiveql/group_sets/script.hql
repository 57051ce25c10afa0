CREATE TABLE l (id INT, k INT, v INT);
INSERT INTO l VALUES (1, 1, 10), (2, 2, NULL), (3, NULL, 30), (4, 4, 40);
CREATE TABLE r (id INT, k INT, v INT);
INSERT INTO r VALUES (1, 1, 10), (2, 1, 11), (3, NULL, NULL), (4, 5, 50);
SELECT 'rollup', k, v, GROUPING__ID AS g, grouping(k), count(*) FROM r GROUP BY k, v WITH ROLLUP ORDER BY g, k, v;
SELECT 'sets', k, v, count(DISTINCT id) FROM r WHERE k > 0 GROUP BY k, v GROUPING SETS (k, ()) ORDER BY k;
SELECT 'no rows', k, count(*) FROM r WHERE id > 9 GROUP BY CUBE (k);
SELECT 'key', k, count(*) FROM l JOIN r ON l.k = r.k GROUP BY l.k;
-- A total exists even for no rows, so a filter on its label must not just empty its input.
SELECT * FROM (SELECT 'l' AS side, sum(v) FROM l UNION ALL SELECT 'r', sum(v) FROM r) totals WHERE side = 'r';
-- After the table function, k no longer decides the other columns.
SELECT 'pairs', count(k) FROM (
  SELECT DISTINCT k, item FROM (SELECT k, collect_list(v) AS vs FROM r GROUP BY k) g LATERAL VIEW explode(vs) e AS item
) pairs;
