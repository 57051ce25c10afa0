-- The files end with the partition values that the statement does not give.
CREATE TABLE visits (who STRING, pages INT) PARTITIONED BY (year INT, shop STRING)
ROW FORMAT DELIMITED FIELDS TERMINATED BY ',';
LOAD DATA LOCAL INPATH '${hivevar:case_dir}/visits.csv' INTO TABLE visits PARTITION (year = 2026);
SHOW PARTITIONS visits;

TRUNCATE TABLE visits PARTITION (shop = 'north') COLUMNS (who);
SELECT * FROM visits ORDER BY pages;
