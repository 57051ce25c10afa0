-- A file that pruning rules out is never opened, so a damaged one does no harm there.
CREATE TABLE logs (id INT) PARTITIONED BY (day DATE);
INSERT INTO logs PARTITION (day = '2024-03-01') VALUES (1), (2);
ALTER TABLE logs ADD PARTITION (day = '2024-03-02') LOCATION '${hivevar:case_dir}/damaged';
SELECT sum(id) FROM logs WHERE day = date_sub(DATE '2024-03-02', 1);
SELECT sum(id) FROM logs WHERE day(day) % 2 = 1;
SELECT sum(id) FROM logs;
