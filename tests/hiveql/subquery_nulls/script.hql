CREATE TABLE l (id INT, k INT, v INT);
INSERT INTO l VALUES (1, 1, 10), (2, 2, NULL), (3, NULL, 30), (4, 4, 40);
CREATE TABLE r (id INT, k INT, v INT);
INSERT INTO r VALUES (1, 1, 10), (2, 1, 11), (3, NULL, NULL), (4, 5, 50);
SELECT 'in', id, k IN (SELECT k FROM r), k NOT IN (SELECT k FROM r WHERE k > 0), k IN (SELECT k FROM r WHERE id > 9) FROM l ORDER BY id;
SELECT 'not in', count(*) FROM l WHERE k NOT IN (SELECT k FROM r);
SELECT 'all', id, v > ALL (SELECT v FROM r WHERE v < 20), v < ANY (SELECT v FROM r) FROM l ORDER BY id;
SELECT 'scalar', id, (SELECT count(*) FROM r WHERE r.k = l.k), (SELECT v FROM r WHERE r.id > l.id ORDER BY id LIMIT 1) FROM l ORDER BY id;
SELECT 'exists', id FROM l WHERE NOT EXISTS (SELECT 1 FROM r WHERE r.k = l.k) AND EXISTS (SELECT 1 FROM r WHERE r.v > l.v) ORDER BY id;
-- Text that is not a number matches none, but is not a NULL.
SELECT 'text', count(*) FROM l WHERE k NOT IN (SELECT concat('x', id) FROM r);
SELECT 'list', count(*) FROM l WHERE k NOT IN ('x', '2');
-- The aggregate belongs to the enclosing query.
SELECT 'having', k FROM l GROUP BY k HAVING k IN (SELECT r.k FROM r WHERE r.v = min(l.v));
