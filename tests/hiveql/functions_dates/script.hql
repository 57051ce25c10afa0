SELECT year('2024-02-29'), month('2024-2-9'), day('2024-02-29 23:00:00'), quarter('2024-04-01'),
  weekofyear('2021-01-03'), dayofweek('2024-07-07'), year('junk'), year(NULL), year('20240229'),
  day(TIMESTAMP '1969-12-31 23:59:59');
SELECT hour('12:34:56'), minute('12:34:56'), second('2024-01-01 12:34:56.9'),
  hour(TIMESTAMP '1969-12-31 23:59:59'), hour('junk'), extract(month FROM DATE '2024-03-05'),
  extract(hour FROM TIMESTAMP '2024-03-05 07:00:00'), extract(dayofweek FROM DATE '2024-03-05');
SELECT to_date('2024-01-05 10:00:00'), to_date('2024-01-05T10:00:00Z'), to_date('2024/01/05'),
  to_date(TIMESTAMP '1969-12-31 23:00:00'), to_date(''), date_add('2024-12-31', 1Y),
  date_add(TIMESTAMP '2024-03-01 10:00:00', -1), date_sub('2024-03-01', cast(NULL AS INT)), date_add('x', 1);
SELECT datediff(DATE '2024-01-01', '2025-01-01'),
  datediff(TIMESTAMP '2024-01-02 00:00:00', TIMESTAMP '2024-01-01 23:59:59'),
  datediff(cast(NULL AS STRING), '2024-01-01'), datediff('2024-01-02 10', '2024-01-01');
SELECT add_months('2024-01-30', 1), add_months('2024-04-30', -1), add_months('2024-01-15 10:00:00', 12),
  add_months('x', 1), last_day('2024-02-01 10:00:00'), last_day('x'), next_day('2024-07-01', 'monday'),
  next_day('2024-07-01', 'Tu'), next_day('2024-07-01', 'x');
SELECT months_between('2024-03-31', '2024-02-29'), months_between('2024-02-28 10:30:00', '2023-10-30'),
  months_between('2024-01-15', '2024-03-15 23:00:00'), months_between(cast(NULL AS STRING), '2024-01-01'),
  trunc('2024-08-19', 'Q'), trunc(DATE '2024-08-19', 'YEAR'), trunc('2024-08-19', 'DD'),
  trunc('2024-08-19 10:00:00', 'MON');
SELECT date_format('2024-07-09 15:04:05.678', 'yy/M/d h:mm:ss.SSS a'),
  date_format(DATE '2024-12-30', 'YYYY-ww D EEEE MMMM'), date_format('2024-07-09', "yyyy'年'MM'月'dd"),
  date_format('junk', 'yyyy'), date_format(cast(NULL AS STRING), 'yyyy'), date_format('2024-07-09', 'Z z');
SELECT from_unixtime(-1), from_unixtime(1719791999L, 'yyyyMMddHH'), from_unixtime(NULL),
  from_unixtime(253402300799), unix_timestamp(DATE '2024-07-01'),
  unix_timestamp(TIMESTAMP '2024-07-01 00:00:01.9'),
  unix_timestamp('2024-07-01T10:00:00', "yyyy-MM-dd'T'HH:mm:ss"),
  unix_timestamp('2024-07-01T10:00:00.123+08:00', "yyyy-MM-dd'T'HH:mm:ss.SSSXXX"),
  to_unix_timestamp('Jul 09 2024', 'MMM dd yyyy'), unix_timestamp(cast(NULL AS STRING));
SELECT from_utc_timestamp('2024-03-10 07:00:00', 'America/New_York'),
  from_utc_timestamp('2024-07-01 00:00:00.5', 'PST'), from_utc_timestamp(1719792000000, 'GMT+8'),
  from_utc_timestamp(1.5D, 'UTC'), from_utc_timestamp('2024-07-01', 'Nowhere'),
  to_utc_timestamp('2024-07-01 00:00:00', 'Asia/Kolkata'), to_utc_timestamp(NULL, 'UTC');
SELECT floor(TIMESTAMP '2024-08-21 10:20:30.4' TO week), floor(TIMESTAMP '2024-08-21 10:20:30.4' TO quarter),
  floor_hour(TIMESTAMP '2024-08-21 10:20:30.4'), floor_second(TIMESTAMP '2024-08-21 10:20:30.4');
SELECT DATE '2024-01-31' + INTERVAL '1' MONTH, DATE '2024-01-31' - INTERVAL '1-2' YEAR TO MONTH,
  DATE '2024-01-31' + INTERVAL '1' DAY, TIMESTAMP '2024-01-31 10:00:00' - INTERVAL '1 2:3:4.5' DAY TO SECOND,
  DATE '2024-01-31' - DATE '2024-02-01', -INTERVAL '1-2' YEAR TO MONTH,
  INTERVAL '1' DAY + INTERVAL '25' HOUR, INTERVAL '1' YEAR > INTERVAL '11' MONTH;
SELECT year(INTERVAL '3-4' YEAR TO MONTH), month(INTERVAL '3-4' YEAR TO MONTH),
  day(INTERVAL '1 2:3:4' DAY TO SECOND), minute(INTERVAL '-1 2:3:4' DAY TO SECOND),
  current_date = to_date(current_timestamp);
