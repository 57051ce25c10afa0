CREATE TABLE keys (k INT);
INSERT INTO keys VALUES (0), (2), (4), (5), (6), (8), (12), (17);

-- Version 1 hashes an INT to itself. Each file is in the declared order.
CREATE TABLE old (k INT) CLUSTERED BY (k) SORTED BY (k DESC) INTO 4 BUCKETS
TBLPROPERTIES ('bucketing_version' = '1');
INSERT INTO old SELECT k FROM keys;
SELECT regexp_extract(input__file__name, '[^/]*$', 0) AS file, block__offset__inside__file AS place, k
FROM old ORDER BY file, place;

CREATE TABLE new (k INT) CLUSTERED BY (k) INTO 4 BUCKETS;
INSERT INTO new SELECT k FROM keys;
INSERT INTO new VALUES (9);
SELECT k, regexp_extract(input__file__name, '[^/]*$', 0) FROM new ORDER BY k;

ALTER TABLE new CONCATENATE;
SELECT count(*), count(DISTINCT input__file__name) FROM new;
SELECT k FROM new TABLESAMPLE (BUCKET 2 OUT OF 4) ORDER BY k;
