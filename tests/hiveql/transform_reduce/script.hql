CREATE TABLE visits (who STRING, at INT, page STRING);
INSERT INTO visits VALUES ('bo', 3, 'c'), ('al', 2, 'y'), ('cy', 9, 'q'), ('bo', 1, 'a');
INSERT INTO visits VALUES ('al', 1, 'x'), ('bo', 2, 'b'), ('di', 5, 'p'), ('cy', 4, 'r');
ADD FILE paths.sh;
LIST FILES;
-- Each visitor's rows reach one program together and in order, even by a column that it never sees.
CREATE VIEW trails AS
  SELECT TRANSFORM (who, page) USING 'paths.sh' AS (who, trail)
  FROM (SELECT who, page FROM visits DISTRIBUTE BY who SORT BY who, at DESC) v;
SELECT * FROM trails ORDER BY who;
SET mapreduce.job.reduces=3;
SELECT * FROM trails ORDER BY who;
FROM (FROM visits MAP who, page USING 'tr a-z A-Z' AS who, page DISTRIBUTE BY who SORT BY who, page) m
REDUCE who, page USING 'sh paths.sh' AS who, trail ORDER BY who LIMIT 2;
-- With ORDER BY, or one reducer, a single program sees every row.
SELECT TRANSFORM (at) USING 'head -n 1' AS (at INT) FROM (SELECT at FROM visits ORDER BY at DESC) v;
SET mapreduce.job.reduces=1;
SELECT TRANSFORM (who) USING 'wc -l' AS (n INT) FROM (SELECT who FROM visits DISTRIBUTE BY who) v;
DELETE FILE paths.sh;
LIST FILES;
