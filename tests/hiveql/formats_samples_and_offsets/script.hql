CREATE EXTERNAL TABLE words (w STRING) LOCATION '${hivevar:case_dir}/words' TBLPROPERTIES ('skip.header.line.count' = '1');
SELECT w, regexp_extract(INPUT__FILE__NAME, '[^/]+$', 0), BLOCK__OFFSET__INSIDE__FILE FROM words ORDER BY w;
SELECT w FROM words TABLESAMPLE (3 ROWS) WHERE w != 'ant' ORDER BY w;
SELECT w FROM words TABLESAMPLE (10 PERCENT) ORDER BY w;
SET hive.sample.seednumber=1;
SELECT w FROM words TABLESAMPLE (10 PERCENT) ORDER BY w;
