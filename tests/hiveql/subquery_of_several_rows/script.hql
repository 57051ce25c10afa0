CREATE TABLE l (id INT, k INT, v INT);
INSERT INTO l VALUES (1, 1, 10), (2, 2, NULL), (3, NULL, 30), (4, 4, 40);
CREATE TABLE r (id INT, k INT, v INT);
INSERT INTO r VALUES (1, 1, 10), (2, 1, 11), (3, NULL, NULL), (4, 5, 50);
SELECT id, (SELECT v FROM r WHERE r.k = l.k) FROM l;
