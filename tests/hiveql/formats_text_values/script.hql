-- Timestamps in a table's own patterns, and Base64 with bits left over.
CREATE TABLE raw (at STRING, bytes STRING);
INSERT INTO raw VALUES ('29/02/2024 12:30', 'aGl'), ('2024-03-01 00:00:00', 'a!');
ALTER TABLE raw SET SERDEPROPERTIES ('timestamp.formats'='dd/MM/yyyy HH:mm');
SET hive.metastore.disallow.incompatible.col.type.changes=false;
ALTER TABLE raw REPLACE COLUMNS (at TIMESTAMP, bytes BINARY);
SELECT * FROM raw ORDER BY at;
