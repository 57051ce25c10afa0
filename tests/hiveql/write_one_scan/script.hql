CREATE TABLE numbers AS SELECT pos AS n FROM (SELECT posexplode(split(space(999), ' '))) t;
CREATE TABLE heads (n INT);
CREATE TABLE tails (n INT);
CREATE TABLE tally (rows_seen BIGINT);

-- Each row is tossed once, so it goes to exactly one table.
FROM (SELECT n, rand() AS toss FROM numbers) tossed
INSERT INTO heads SELECT n WHERE toss < 0.5
INSERT INTO tails SELECT n WHERE toss >= 0.5;
SELECT count(*), count(DISTINCT n) FROM (SELECT n FROM heads UNION ALL SELECT n FROM tails) t;

-- No column is read.
FROM numbers INSERT INTO tally SELECT count(*) INSERT INTO tally SELECT count(*) + 1;
SELECT * FROM tally ORDER BY rows_seen;

-- A partition that no branch wants is not read: this one would fail.
CREATE TABLE parts (n INT, tags MAP<STRING,ARRAY<INT>>) PARTITIONED BY (p STRING);
INSERT INTO parts SELECT n, map('k', array(n)), if(n < 2, 'a', 'b') FROM numbers WHERE n < 4;
INSERT INTO parts PARTITION (p = 'broken') (n) VALUES (9);
ALTER TABLE parts PARTITION (p = 'broken') SET FILEFORMAT PARQUET;
FROM parts
INSERT OVERWRITE TABLE heads SELECT tags['k'][0] WHERE p = 'a' AND n > 0
INSERT OVERWRITE TABLE tails SELECT sum(n) WHERE p = 'b' AND n > 1;
SELECT * FROM heads, tails;

-- The branches join the tables, and a source may be overwritten.
FROM numbers a, numbers b
INSERT OVERWRITE TABLE numbers SELECT a.n WHERE a.n = b.n AND b.n = 7
INSERT OVERWRITE TABLE tails SELECT b.n WHERE a.n = b.n AND a.n = 8;
SELECT * FROM numbers, tails;

FROM numbers
INSERT OVERWRITE TABLE heads SELECT n WHERE n < 0
INSERT OVERWRITE TABLE tally SELECT count(*) WHERE n < -1;
SELECT count(*) FROM heads;
SELECT * FROM tally;
