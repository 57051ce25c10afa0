-- Files that Hive 2.3.9 wrote, and the rows that it reads from them.
CREATE EXTERNAL TABLE bucketed_text (id INT, zone STRING)
CLUSTERED BY (id) SORTED BY (id) INTO 4 BUCKETS
ROW FORMAT DELIMITED FIELDS TERMINATED BY '\t'
LOCATION '${hivevar:case_dir}/data' TBLPROPERTIES ('bucketing_version'='1');
SELECT * FROM bucketed_text ORDER BY id;
