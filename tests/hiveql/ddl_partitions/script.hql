CREATE TABLE hits (n INT) PARTITIONED BY (day INT, site STRING);
INSERT INTO hits VALUES (1, 1, 'a'), (2, 2, 'a'), (3, 10, 'b'), (4, NULL, 'c');
-- Values compare by their column's type, not as text.
SHOW PARTITIONS hits WHERE day > 1 ORDER BY day;
SHOW PARTITIONS hits WHERE day IS NOT NULL ORDER BY day DESC LIMIT 2;
SHOW PARTITIONS hits PARTITION (site = 'a');
ALTER TABLE hits DROP PARTITION (day < 3);
SHOW PARTITIONS hits;
ALTER TABLE hits DROP PARTITION (day = '__HIVE_DEFAULT_PARTITION__');
ALTER TABLE hits PARTITION (day = '010', site = 'b') RENAME TO PARTITION (day = 3, site = 'z');
CREATE TABLE archive LIKE hits;
ALTER TABLE archive EXCHANGE PARTITION (day = 3) WITH TABLE hits;
SHOW PARTITIONS hits;
SHOW PARTITIONS archive;
SELECT * FROM archive;
