# A script kept in a ConfigMap, whose result becomes the object reports/revenue.csv in the bucket.
apiVersion: v1
kind: ConfigMap
metadata:
  name: reports
data:
  revenue.hql: |
    CREATE DATABASE IF NOT EXISTS example_revenue;
    USE example_revenue;
    CREATE TABLE IF NOT EXISTS orders (city STRING, amount DECIMAL(8, 2)) STORED AS PARQUET;
    INSERT OVERWRITE TABLE orders VALUES ('Oslo', 19.90), ('Lima', 5.25), ('Oslo', 30.35);

    SELECT city, sum(amount) AS revenue FROM orders GROUP BY city ORDER BY city;
---
apiVersion: skep.dev/v1alpha1
kind: HiveQuery
metadata:
  name: revenue
spec:
  sqlFrom: {name: reports, key: revenue.hql}
  output: {location: reports/revenue.csv, format: csv, header: true}
