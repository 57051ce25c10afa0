CREATE TABLE users (id INT, name STRING) CLUSTERED BY (id, name) INTO 4 BUCKETS;
INSERT INTO users VALUES (1, 'a'), (2, 'b'), (3, 'c'), (4, 'd'), (5, 'e'), (NULL, 'f');
SELECT name FROM users WHERE id = 3 AND name = 'c';
SELECT name FROM users WHERE id IN (1, 4, 9) AND name IN ('a', 'd') ORDER BY name;
SELECT name FROM users WHERE id = 2 OR name = 'f' ORDER BY name;
-- Files that another tool wrote may not keep to their buckets, and are all read.
CREATE EXTERNAL TABLE claimed (id INT) CLUSTERED BY (id) INTO 2 BUCKETS LOCATION '${hivevar:case_dir}/claimed';
SELECT count(*) FROM claimed WHERE id = 1;
