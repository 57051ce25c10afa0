-- Large enough for several threads, where the keys of a join drop rows at the scan.
CREATE TABLE sales STORED AS PARQUET AS
SELECT id, if(id % 13 = 0, NULL, id % 100) AS shop, id % 7 AS item, sha2(string(id), 512) AS note
FROM (SELECT a.pos * 100 + b.pos AS id
      FROM (SELECT posexplode(split(space(199), ' '))) a, (SELECT posexplode(split(space(99), ' '))) b) ids;
CREATE TABLE shops STORED AS PARQUET AS SELECT stack(3, 3, 'north', 50, 'south', NULL, 'none') AS (shop, name);
CREATE TABLE items STORED AS PARQUET AS SELECT stack(2, 1, 'tea', 2, 'rice') AS (item, label);

SELECT name, label, count(*) FROM sales s JOIN shops p ON s.shop = p.shop JOIN items i ON s.item = i.item
GROUP BY name, label ORDER BY name, label;

-- Through an aggregation, with and without NULL as a key.
SELECT name, (SELECT count(*) FROM sales s WHERE s.shop = p.shop) FROM shops p ORDER BY name;
SELECT name, total FROM shops p JOIN (SELECT shop, sum(id) AS total FROM sales GROUP BY shop) t ON p.shop <=> t.shop
ORDER BY name;

-- Both sides of the inner join have a column `shop`, and only the second one's must match.
SELECT count(*), sum(a.shop), sum(b.shop)
FROM sales a LEFT JOIN sales b ON a.id = b.id + 1 JOIN shops p ON b.shop <=> p.shop;
