-- Each partition keeps the format and the columns that it was written with.
CREATE TABLE events (id INT, amount INT) PARTITIONED BY (day STRING, hour INT);
INSERT INTO events PARTITION (day = '2024-01-01', hour = 1) VALUES (1, 10);
ALTER TABLE events SET FILEFORMAT PARQUET;
INSERT INTO events PARTITION (day = '2024-01-02', hour = 2) VALUES (2, 20);
ALTER TABLE events CHANGE amount amount DOUBLE;
ALTER TABLE events ADD COLUMNS (note STRING);
INSERT INTO events PARTITION (day = '2024-02-01', hour) SELECT 3, 0.5, 'new', CAST(NULL AS INT);
SELECT * FROM events ORDER BY id;
SELECT id FROM events WHERE substr(day, 1, 7) = '2024-01' AND hour + 1 > 2;
SELECT id FROM events WHERE hour IS NULL;
SELECT id FROM events WHERE (hour = 1 AND amount = 10) OR (day > '2024-02' AND note = 'new') ORDER BY id;
SELECT id FROM events WHERE note IS NULL ORDER BY id;
SELECT count(*), max(id) FROM events WHERE day = 'never';
