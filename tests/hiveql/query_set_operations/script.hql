CREATE TABLE a (n INT);
INSERT INTO a VALUES (1), (1), (1), (2), (NULL), (NULL);
CREATE TABLE b (n DOUBLE);
INSERT INTO b VALUES (1), (3), (NULL);
SELECT 'union', n FROM a UNION SELECT 'union', n FROM b ORDER BY n;
SELECT 'intersect', n FROM a INTERSECT SELECT 'intersect', n FROM b ORDER BY n;
SELECT 'except', n FROM a EXCEPT SELECT 'except', n FROM b;
SELECT 'except all', n FROM a EXCEPT ALL SELECT 'except all', n FROM b ORDER BY n;
-- From left to right: INTERSECT binds no tighter.
SELECT 1 UNION SELECT 2 INTERSECT SELECT 2;
