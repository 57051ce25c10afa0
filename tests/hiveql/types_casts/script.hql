SELECT cast(' 1 ' AS INT), cast('+1' AS INT), cast('1.' AS INT), cast('.5' AS INT), cast('1e2' AS INT),
  cast('0x1' AS INT), cast('128' AS TINYINT), cast('-' AS INT), cast('9223372036854775808' AS BIGINT),
  cast('1,000' AS INT);
SELECT cast(' 1.5 ' AS DOUBLE), cast('1d' AS DOUBLE), cast('.5e1' AS DOUBLE), cast('-Infinity' AS DOUBLE),
  cast('nan' AS DOUBLE), cast('1e400' AS DOUBLE), cast('' AS DOUBLE), cast('1e-3' AS FLOAT),
  cast(16777217 AS FLOAT), cast(cast(0.1 AS FLOAT) AS DOUBLE);
SELECT cast(300 AS TINYINT), cast(3000000000 AS INT), cast(1e10 AS INT), cast(1e10 AS SMALLINT),
  cast(cast('NaN' AS DOUBLE) AS INT), cast(-0.9D AS INT), cast(300.5BD AS TINYINT), cast(true AS DOUBLE),
  cast(0.0D AS BOOLEAN), cast(0.1BD AS BOOLEAN), cast(true AS STRING);
SELECT cast('1.25' AS DECIMAL(2,1)), cast('-1.25' AS DECIMAL(2,1)), cast('9.95' AS DECIMAL(2,1)),
  cast('1.5e1' AS DECIMAL(3,0)), cast('x' AS DECIMAL), cast(0.5D AS DECIMAL), cast(1e40 AS DECIMAL(38,0)),
  cast(true AS DECIMAL(1,0));
SELECT cast('abcd' AS VARCHAR(2)), concat(cast('a' AS CHAR(3)), '|'), cast('a' AS CHAR(3)),
  cast(12345 AS CHAR(2)), cast('成都市' AS VARCHAR(2)), cast(true AS VARCHAR(4)),
  cast(DATE '2024-01-02' AS VARCHAR(7)), cast(cast('ab' AS BINARY) AS STRING);
SELECT cast('2024-1-2' AS DATE), cast('2024-01-02 10:00:00' AS DATE), cast('2024-01-02 3:4:5' AS TIMESTAMP),
  cast('2024-01-02 03:04:05.100' AS TIMESTAMP), cast(DATE '2024-01-02' AS TIMESTAMP),
  cast(DATE '2024-01-02' AS INT), cast('20240102' AS DATE);
SELECT cast(1500 AS TIMESTAMP), cast(1.5D AS TIMESTAMP), cast(-1.5BD AS TIMESTAMP),
  cast(TIMESTAMP '1970-01-01 00:00:01.5' AS INT), cast(TIMESTAMP '1970-01-01 00:00:01.5' AS DOUBLE),
  cast(TIMESTAMP '1970-01-01 00:00:00' AS BOOLEAN);
SELECT 1 = '1.0', '1' = '1.0', 1 = true, 'true' = true, 0.1D = cast(0.1 AS FLOAT),
  cast('a ' AS CHAR(3)) = cast('a' AS CHAR(2)), cast('a ' AS VARCHAR(3)) = 'a',
  DATE '2024-01-02' = '2024-01-02', DATE '2024-01-02' = TIMESTAMP '2024-01-02 00:00:00',
  TIMESTAMP '2024-01-02 00:00:00' > '2024-01-01', DATE '2024-01-02' < 'x', 'é' > 'z', DATE '2024-01-02' > 3;
SELECT 1 IN ('1', 'a'), '01' IN (1, 2), 1 NOT IN (2, NULL), NULL IN (1), 2 BETWEEN 1 AND NULL,
  0 BETWEEN 1 AND NULL, '5' BETWEEN 1 AND 10, '5' BETWEEN '1' AND '10', 1 NOT BETWEEN 2 AND 3,
  1 = NULL AND false, 1 = NULL OR true, NOT (1 = NULL);
