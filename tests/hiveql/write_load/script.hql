CREATE TABLE words (word STRING) PARTITIONED BY (part INT);
LOAD DATA LOCAL INPATH '${hivevar:case_dir}/in/*.txt' INTO TABLE words PARTITION (part = 1);
LOAD DATA LOCAL INPATH '${hivevar:case_dir}/in' INTO TABLE words PARTITION (part = 1);
SELECT word, regexp_extract(input__file__name, '[^/]*$', 0) AS file FROM words ORDER BY word, file;

-- Without LOCAL the files move.
INSERT OVERWRITE DIRECTORY '${hivevar:tmp_dir}/out' SELECT 'replaced';
INSERT OVERWRITE DIRECTORY '${hivevar:tmp_dir}/out' SELECT DISTINCT upper(word) FROM words;
CREATE EXTERNAL TABLE exported (word STRING) LOCATION '${hivevar:tmp_dir}/out';
SELECT count(*) FROM exported;
LOAD DATA INPATH '${hivevar:tmp_dir}/out' OVERWRITE INTO TABLE words PARTITION (part = 1);
SELECT count(*) FROM exported;
SELECT word FROM words ORDER BY word;
