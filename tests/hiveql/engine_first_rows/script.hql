-- Rows that cannot be among the first of their group are dropped early, and no other row is.
SET hive.default.nulls.last=false;
CREATE TABLE visits AS
SELECT i, if(i % 13 = 0, NULL, concat('user', i % 4)) AS who, if(i % 17 = 0, NULL, i % 23) AS score,
       concat('https://www.site.example/a/path/that/is/longer/than/what/is/compared/', i * 7 % 200) AS url
FROM (SELECT posexplode(split(space(199), ' ')) AS (i, blank)) numbers;

SELECT who, i FROM (SELECT who, i, row_number() OVER (PARTITION BY who ORDER BY i DESC) AS nth FROM visits) v
WHERE nth = 1 ORDER BY who;

SELECT who, i, nth FROM (SELECT who, i, row_number() OVER (PARTITION BY who ORDER BY url) AS nth FROM visits) v
WHERE nth BETWEEN 2 AND 3 AND i % 2 = 0 ORDER BY who, nth;

SELECT who, count(*), max(place) FROM (SELECT who, rank() OVER (PARTITION BY who ORDER BY score) AS place FROM visits) v
WHERE place <= 4 GROUP BY who ORDER BY who;

SELECT score, count(*), max(place) FROM (SELECT score, dense_rank() OVER (ORDER BY score DESC) AS place FROM visits) v
WHERE 3 > place GROUP BY score ORDER BY score;

SELECT count(*) FROM (SELECT row_number() OVER (PARTITION BY who, score) AS nth FROM visits) v WHERE nth = 1;

-- These read rows that the condition drops.
SELECT who, i, following_i, total FROM (
  SELECT who, i, row_number() OVER (PARTITION BY who ORDER BY i) AS nth,
         lead(i) OVER (PARTITION BY who ORDER BY i) AS following_i, count(*) OVER (PARTITION BY who) AS total
  FROM visits) v
WHERE nth = 1 ORDER BY who;

WITH ranked AS (SELECT who, i, row_number() OVER (PARTITION BY who ORDER BY i) AS nth FROM visits)
SELECT a.who, a.i, b.i FROM ranked a JOIN ranked b ON a.who = b.who WHERE a.nth = 1 AND b.nth = 30 ORDER BY a.who;
