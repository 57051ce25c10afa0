-- Page views, visitors and bounce rate for each day and channel of a made-up site.
-- Run it from the top of the repository.
CREATE TEMPORARY EXTERNAL TABLE weblog (
  access_time TIMESTAMP, client_ip STRING, user_id STRING, channel STRING,
  url STRING, referer STRING, status INT, page_size INT)
PARTITIONED BY (day STRING)
ROW FORMAT DELIMITED FIELDS TERMINATED BY '\t'
LOCATION 'file://${system:user.dir}/examples/weblog/logs';

MSCK REPAIR TABLE weblog;

SET hive.cli.print.header=true;
SET hive.resultset.use.unique.column.names=false;

SELECT day, channel, sum(views) AS views, count(*) AS visitors,
       round(100 * avg(if(views = 1, 1, 0)), 1) AS bounce_rate
FROM (
  SELECT day, channel, user_id, count(*) AS views
  FROM weblog
  WHERE status < 400
  GROUP BY day, channel, user_id) visits
GROUP BY day, channel
ORDER BY day, views DESC;
