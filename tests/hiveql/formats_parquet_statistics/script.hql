-- Answers that lean on footers are those of the rows.
CREATE TABLE readings (n INT, x DOUBLE, s STRING) STORED AS PARQUET;
INSERT INTO readings VALUES (1, 1.0, 'a'), (5, CAST('NaN' AS DOUBLE), NULL);
INSERT INTO readings VALUES (NULL, 2.0, 'z');
INSERT INTO readings VALUES (300, 3.0, 'm');
SELECT count(*), count(n), min(n), max(n), min(s), max(s) FROM readings;
SELECT count(*), max(n) FROM readings WHERE n < 5;
SELECT s FROM readings WHERE n IS NULL;
SELECT n FROM readings WHERE x != 1 AND n < 10;
SELECT n FROM readings ORDER BY n DESC NULLS FIRST LIMIT 2;
SELECT r.s FROM readings r JOIN (SELECT 300 AS n) k ON r.n = k.n;
