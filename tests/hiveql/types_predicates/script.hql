CREATE TABLE readings (id INT, site STRING, n INT, d DOUBLE, m DECIMAL(3,2), s STRING, day DATE) ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' NULL DEFINED AS '';
LOAD DATA LOCAL INPATH 'rows.csv' INTO TABLE readings;
SELECT id, n IN (1, 3, 5, 7) AND n IN (2, 4, 6, 8), n NOT IN (1, 3, 5, 7) OR n NOT IN (2, 4, 6, 8),
  n IN (1, 3, 5, 7) AND n NOT IN (1, 3, 5, 7, 9), n IN (1, 3, 5, NULL) AND n IN (3, 10, 11, 12), n = n,
  n * 0, CASE WHEN n > 1 THEN true WHEN d > 1 THEN NULL ELSE false END,
  n IN (id, 3, 10, 11) AND n IN (1, 2, 3, 4), -d = 0, d IN (0, 1.5), s LIKE '%', s = 10, m > 1.1, m = '2.25',
  day > '2024-01-01 10:00:00', n < 2.5, n = 3000000000 FROM readings ORDER BY id;
