CREATE TABLE sales (shop STRING, amount INT);
INSERT INTO sales VALUES ('north', 1), ('north', 2), ('south', 5);
CREATE MATERIALIZED VIEW totals PARTITIONED ON (shop) AS
SELECT shop, sum(amount) AS total FROM sales GROUP BY shop;
SELECT * FROM totals ORDER BY shop;

-- A rebuild drops the partitions that have no rows any more.
INSERT OVERWRITE TABLE sales VALUES ('north', 4), ('west', 6);
ALTER MATERIALIZED VIEW totals REBUILD;
SELECT * FROM totals ORDER BY shop;
SHOW PARTITIONS totals;
