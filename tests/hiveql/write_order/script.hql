-- Files keep the order of the query that wrote them, with several targets and partitions too.
CREATE TABLE numbers (n INT);
INSERT INTO numbers VALUES (3), (1), (4), (2), (6), (5);
CREATE TABLE falling AS SELECT n FROM numbers ORDER BY n DESC;
CREATE TABLE rising (n INT);
CREATE TABLE halves (n INT) PARTITIONED BY (odd INT);
FROM numbers
INSERT OVERWRITE TABLE rising SELECT n ORDER BY n LIMIT 4
INSERT OVERWRITE TABLE halves PARTITION (odd) SELECT n, n % 2 AS odd DISTRIBUTE BY odd SORT BY n DESC;
SELECT n FROM falling;
SELECT n FROM rising;
SELECT n FROM halves;
