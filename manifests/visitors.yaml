# Distinct visitors by channel on one day, from a small table that the script fills itself.
apiVersion: skep.dev/v1alpha1
kind: HiveQuery
metadata:
  name: visitors
spec:
  variables:
    day: "2026-01-01"
  sql: |
    CREATE DATABASE IF NOT EXISTS example_visitors;
    USE example_visitors;
    CREATE TABLE IF NOT EXISTS weblog (day STRING, channel STRING, user_id INT);
    INSERT OVERWRITE TABLE weblog VALUES
      ('2026-01-01', 'search', 1), ('2026-01-01', 'search', 2), ('2026-01-01', 'search', 1),
      ('2026-01-01', 'direct', 3), ('2026-01-01', 'mail', 2), ('2026-01-01', 'search', 4),
      ('2026-01-01', 'mail', 5), ('2026-01-02', 'direct', 6);

    SELECT channel, count(DISTINCT user_id) AS visitors
    FROM weblog
    WHERE day = '${day}'
    GROUP BY channel
    ORDER BY channel;
