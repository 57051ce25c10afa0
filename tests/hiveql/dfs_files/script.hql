SET skep.location.map=hdfs://namenode/=${hivevar:tmp_dir};
dfs -mkdir -p hdfs://namenode/in/empty;
dfs -put ${hivevar:case_dir}/*.txt hdfs://namenode/in;
dfs -touchz hdfs://namenode/in/_SUCCESS;
dfs -ls -C hdfs://namenode/in;
dfs -test -d hdfs://namenode/in/empty;
dfs -du -s hdfs://namenode/in;

CREATE EXTERNAL TABLE words (word STRING) LOCATION 'hdfs://namenode/in';
INSERT OVERWRITE DIRECTORY 'hdfs://namenode/out' SELECT upper(word) AS word FROM words ORDER BY word;
dfs -cat hdfs://namenode/out/*;

dfs -getmerge hdfs://namenode/in ${hivevar:tmp_dir}/merged;
dfs -cat ${hivevar:tmp_dir}/merged;
dfs -cp hdfs://namenode/in hdfs://namenode/copy;
dfs -mv hdfs://namenode/copy hdfs://namenode/out;
dfs -rm hdfs://namenode/out/copy/a*;
dfs -ls -R -C hdfs://namenode/out;
dfs -rm -r -f hdfs://namenode/in hdfs://namenode/missing;
SELECT count(*) FROM words;

-- The catalog is out of reach.
dfs -rm -r ${hiveconf:hive.metastore.warehouse.dir};
