CREATE TABLE wide (id INT) PARTITIONED BY (day INT);
SET hive.exec.max.dynamic.partitions=2;
INSERT INTO wide PARTITION (day) VALUES (1, 1), (2, 2), (3, 3);
