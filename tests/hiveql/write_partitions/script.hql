CREATE TABLE visits (id INT) PARTITIONED BY (site STRING, day INT);
CREATE TABLE incoming (id INT, site STRING, day INT);
INSERT INTO incoming VALUES
  (1, '..', 1), (2, 'a/b', 1), (3, '50%', 2), (4, '', 2), (5, NULL, 2), (6, 'a/b', NULL), (7, 'a/b', 1);

-- NULL and the empty string share the default partition.
INSERT INTO visits PARTITION (site, day) SELECT * FROM incoming;
SHOW PARTITIONS visits;
SELECT id, site, day FROM visits ORDER BY id;

-- A dynamic overwrite replaces only the partitions that get rows.
INSERT OVERWRITE TABLE visits PARTITION (site = 'a/b', day) SELECT id * 10, day FROM incoming WHERE id = 2;
SELECT id, day FROM visits WHERE site = 'a/b' ORDER BY id;

-- A static one empties its partition even when no row comes, unless IF NOT EXISTS spares it.
INSERT OVERWRITE TABLE visits PARTITION (site = '..', day = 1) SELECT id FROM incoming WHERE id < 0;
INSERT OVERWRITE TABLE visits PARTITION (site = '50%', day = 2) IF NOT EXISTS SELECT id FROM incoming;
SELECT id FROM visits WHERE site IN ('..', '50%');

TRUNCATE TABLE visits PARTITION (site = 'a/b');
SELECT id FROM visits ORDER BY id;
