CREATE TABLE events (id INT) PARTITIONED BY (day INT);
INSERT INTO events PARTITION (day) VALUES (1, 1), (2, 2);
INSERT INTO events PARTITION (day) VALUES (3, 1), (4, 2);
-- The partitions stay text, and merging keeps them so.
ALTER TABLE events SET FILEFORMAT PARQUET;
ALTER TABLE events PARTITION (day = 1) CONCATENATE;
SELECT day, sum(id), count(DISTINCT input__file__name) FROM events GROUP BY day ORDER BY day;

-- An overwrite gives a partition the table's format, and may read what it replaces.
INSERT OVERWRITE TABLE events PARTITION (day) SELECT id * 10, day FROM events;
INSERT INTO events PARTITION (day = 2) VALUES (5);
SELECT id, day FROM events ORDER BY id;
