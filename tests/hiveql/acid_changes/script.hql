CREATE TRANSACTIONAL TABLE stock (sku INT NOT NULL, label STRING DEFAULT 'new', tags ARRAY<STRING>);
INSERT INTO stock SELECT 1, 'bolt', array('m4') UNION ALL SELECT 2, 'nut', array('m4', 'm5');
INSERT INTO stock (sku, label) VALUES (3, 'washer'), (4, 'rivet');
SELECT ROW__ID, sku FROM stock WHERE sku > 2 ORDER BY sku;

CREATE TABLE feed (sku INT, label STRING);
INSERT INTO feed VALUES (1, 'screw'), (3, NULL), (5, 'pin'), (6, NULL);
UPDATE stock SET label = upper(label) WHERE sku IN (SELECT sku + 1 FROM feed);
DELETE FROM stock WHERE sku > (SELECT avg(sku) FROM feed);
SELECT * FROM stock ORDER BY sku;

MERGE INTO stock s USING feed f ON s.sku = f.sku
WHEN MATCHED AND f.label IS NULL THEN DELETE
WHEN MATCHED THEN UPDATE SET label = concat(s.label, '>', f.label)
WHEN NOT MATCHED AND f.sku < 6 THEN INSERT VALUES (f.sku, DEFAULT, array(f.label));
SELECT * FROM stock ORDER BY sku;

-- Footers still count and bound the deleted rows.
DELETE FROM stock WHERE sku = 5;
SELECT count(*), max(sku) FROM stock;

-- The rows that are deleted are the ones that come back updated.
CREATE TRANSACTIONAL TABLE coins AS SELECT pos AS n, 0 AS flips FROM (SELECT posexplode(split(space(199), ' '))) x;
UPDATE coins SET flips = 1 WHERE rand() < 0.5;
SELECT count(*), count(DISTINCT n), max(flips) FROM coins;

INSERT OVERWRITE TABLE stock SELECT sku * 10, label, tags FROM stock;
SELECT sku FROM stock ORDER BY sku;
TRUNCATE TABLE stock;
SELECT count(*) FROM stock;
UNDROP TABLE stock;
DELETE FROM stock WHERE sku = 10;
ALTER TABLE stock RENAME TO store;
SELECT sku FROM store;
UPDATE store SET sku = NULL;
