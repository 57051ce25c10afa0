SELECT abs(-1Y), abs(-2147483647 - 1), abs('-1.5'), abs(-0.0D), sign(-2), sign(0.0D), sign(-1.5BD),
  sign('3'), negative('2'), positive('2'), -(-1);
SELECT round(0.5D), round(-0.5D), round(1.005D, 2), round(15, -1), round(127Y, -1), round('2.5'),
  round(1.5D, NULL), round(NULL), round(1e20), round(123.456D, -1), round(cast(1.25 AS FLOAT), 1),
  round(1 / 0);
SELECT bround(0.5D), bround(1.5D), bround(25, -1), bround(8.25D, 1), bround(8.35BD, 1),
  round(cast('NaN' AS DOUBLE)), round(cast('Infinity' AS DOUBLE), 2);
SELECT floor(-0.1D), ceil(-0.1D), floor('2.7'), floor(1e30), floor(-1.5BD), ceil(1.01BD), floor(7),
  floor(NULL), ceil(cast('NaN' AS DOUBLE));
SELECT trunc(1234.567BD, 1), trunc(1234.567D, -2), trunc(-1.99D), trunc(1234, -2),
  trunc(cast(1.55 AS FLOAT), 1);
SELECT pmod(-7, 3), pmod(7, -3), pmod(7, 0), pmod(-7.5D, 2), pmod(-7.5BD, 2), pmod('7', 3), pmod(NULL, 2),
  -7 % 3, 7.5D % 2, 7 % 0, 7 DIV 2, -7 DIV 2;
SELECT exp(1), ln(-1), log(1, 5), log(0.5D, 8), log2(8), log10(0), sqrt(4), cbrt(-27), pow(-8, 0.5D),
  pow(0, -1), pow('2', 3), pow(2BD, 2), factorial(20), factorial(21), factorial(-1);
SELECT acos(2), asin(1), acos(0), atan(1), sin(0), cos(pi()), tan(1), degrees(1), radians(45), e();
SELECT shiftleft(1, 31), shiftleft(1, 33), shiftleft(1L, 33), shiftleft(1Y, 8), shiftright(-8, 1),
  shiftrightunsigned(-8, 1), shiftrightunsigned(-8L, 60), 5Y & 3L, ~0Y, 6 ^ NULL;
SELECT 1Y + 127Y, 1Y + 127, 32767S * 2S, 1 + '1', '1' + '1', 'a' + 1, 1 + NULL, 1 / 2, 1L / 3,
  1 + cast(0.1 AS FLOAT), cast(0.1 AS FLOAT) + 0.1D, cast(1 AS FLOAT) / cast(3 AS FLOAT), 0D / 0, 1e308 * 10;
SELECT greatest(1, 2L, 1.5D), greatest('a', 'B'), greatest('10', 9),
  least(DATE '2024-01-02', DATE '2024-01-01'), greatest(true, false), least(1, NULL), greatest(1.5BD, 1);
SELECT if(1 > 2, 1, 'x'), if(NULL, 1, 2), if(true, 1Y, 2.5D), nvl(NULL, NULL), coalesce(NULL, 1, 'a'),
  nullif(1, 2), nullif('a', 'a'), CASE 1 WHEN 2 THEN 'a' END, CASE NULL WHEN NULL THEN 1 ELSE 2 END,
  if(true, array(1), array(2));
SELECT rand(3), rand(3) < 1, length(uuid()), assert_true(1 < 2);
