CREATE TABLE visits (site STRING, visitor INT, page STRING, bytes DECIMAL(5,1));
INSERT INTO visits VALUES
  ('a', 1, 'x', 1.5), ('a', 1, 'y', 2.0), ('a', 2, 'x', NULL), ('a', NULL, NULL, 4.0),
  ('b', NULL, 'z', 1.0), (NULL, 3, 'z', 1.0), (NULL, 3, 'z', 1.0);

SELECT site, count(*), count(DISTINCT visitor), count(DISTINCT page), sum(DISTINCT visitor),
       count(DISTINCT visitor, page), sum(bytes), max(page), sort_array(collect_list(visitor))
FROM visits GROUP BY site ORDER BY site;

SELECT count(DISTINCT site), count(DISTINCT visitor), avg(DISTINCT visitor) FROM visits;
SELECT site, count(DISTINCT site), count(page) FROM visits GROUP BY site ORDER BY site;

-- No rows give one row of totals, and no groups.
SELECT count(*), count(DISTINCT visitor), sum(bytes) FROM visits WHERE bytes > 100;
SELECT site, count(*), count(DISTINCT visitor) FROM visits WHERE bytes > 100 GROUP BY site;

SELECT DISTINCT site FROM visits v
WHERE (SELECT count(*) - count(DISTINCT page) FROM visits w WHERE w.site = v.site) = 2;
