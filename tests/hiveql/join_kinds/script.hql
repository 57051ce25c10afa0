CREATE TABLE l (id INT, k INT, v INT);
INSERT INTO l VALUES (1, 1, 10), (2, 2, NULL), (3, NULL, 30), (4, 4, 40);
CREATE TABLE r (id INT, k INT, v INT);
INSERT INTO r VALUES (1, 1, 10), (2, 1, 11), (3, NULL, NULL), (4, 5, 50);
SELECT 'full', l.id AS a, r.id AS b FROM l FULL JOIN r ON l.k = r.k AND r.v > 10 ORDER BY a, b;
SELECT 'right', l.id AS a, r.id AS b FROM l RIGHT JOIN r ON l.k = r.k ORDER BY b;
SELECT 'semi', l.id FROM l LEFT SEMI JOIN r ON l.k = r.k;
SELECT 'anti', l.id FROM l LEFT ANTI JOIN r ON l.k = r.k ORDER BY id;
SELECT 'unequal', l.id, count(r.id) FROM l LEFT JOIN r ON l.v < r.v OR l.k = r.k GROUP BY l.id ORDER BY id;
SELECT 'null-safe', l.id AS a, r.id AS b FROM l JOIN r ON l.k <=> r.k ORDER BY a, b;
SELECT 'using', k, l.id AS a, r.id AS b FROM l FULL JOIN r USING (k) ORDER BY a, b;
-- An equality beside a null-safe key still rejects NULL.
SELECT 'mixed', count(*) FROM (SELECT l.id + 1 AS n, l.k, r.v FROM l JOIN r ON l.k <=> r.k) j WHERE k = v AND n > 0;
-- The same test, written both ways round, is no contradiction.
SELECT 'twice', count(*) FROM (SELECT l.k, l.id + 1 AS n FROM l JOIN r ON 1 = l.k AND l.k = r.k) j WHERE k = 1 AND n > 0;
SELECT 'unique', l.id AS a, r.id AS b FROM UNIQUEJOIN PRESERVE l (l.v), r (r.v) ORDER BY a;
-- A random key is drawn for each row, not for each pair, so every row finds exactly one partner.
SELECT 'salted', count(*), count(DISTINCT n)
FROM (SELECT posexplode(split(space(199), ' ')) AS (n, blank)) many JOIN r ON 1 + int(rand() * 4) = r.id;
