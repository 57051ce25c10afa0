# Makes a million clicks and groups them in map and reduce stages, on two executor pods that
# shuffle through the bucket. Watch it with `kubectl get hivequery,pods` and `kubectl describe`.
apiVersion: skep.dev/v1alpha1
kind: HiveQuery
metadata:
  name: clicks
spec:
  executors: {memory: 512Mi, maxMemory: 1Gi, cpu: "1", max: 2}
  settings:
    # Left to itself, skep would run so small a query as one task.
    mapreduce.job.reduces: "4"
  sql: |
    CREATE DATABASE IF NOT EXISTS example_clicks;
    USE example_clicks;
    CREATE TABLE IF NOT EXISTS digits (d INT);
    INSERT OVERWRITE TABLE digits VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9);
    CREATE TABLE IF NOT EXISTS thousand AS
      SELECT a.d * 100 + b.d * 10 + c.d AS n FROM digits a CROSS JOIN digits b CROSS JOIN digits c;

    CREATE TABLE IF NOT EXISTS clicks (page INT, user_id INT) STORED AS PARQUET;
    INSERT OVERWRITE TABLE clicks
      SELECT a.n * b.n % 5 AS page, (a.n * 1000 + b.n) % 99991 AS user_id
      FROM thousand a CROSS JOIN thousand b
      DISTRIBUTE BY user_id;

    SELECT page, count(*) AS clicks, count(DISTINCT user_id) AS visitors
    FROM clicks
    GROUP BY page
    ORDER BY page;
