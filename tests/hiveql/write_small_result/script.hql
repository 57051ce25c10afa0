-- The input is large enough for every core, and the result still comes out as one file.
CREATE TABLE wide AS SELECT pos AS n, space(1000) AS padding FROM (SELECT posexplode(split(space(2999), ' '))) t;
CREATE TABLE totals AS SELECT n % 10 AS digit, count(*) AS total FROM wide GROUP BY n % 10;
SELECT count(DISTINCT input__file__name), count(*), sum(total) FROM totals;
