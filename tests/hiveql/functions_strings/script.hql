SELECT ascii('A'), ascii(''), ascii('é'), ascii(12), chr(65), chr(321), chr(-1), chr(66.7D), chr(NULL);
SELECT concat('a', 1, 2.5D, true, cast(1.5 AS DECIMAL(4,3))), concat('a', NULL), 'a' || 'b' || 3,
  concat(cast('a ' AS CHAR(4)), cast('b' AS CHAR(3))), concat(cast('a' AS BINARY), cast('b' AS BINARY));
SELECT concat_ws(NULL, 'a'), concat_ws('-', NULL, NULL), concat_ws('-', array('a', NULL, 'b')),
  concat_ws('-', 'a', array(), 'b'), concat_ws('', array('a'), NULL);
SELECT elt(2, 'a', 'b'), elt(0, 'a'), elt('1', 7, 8), elt(3, 'a', 'b'), elt(NULL, 'a'), field('b', 'a', 'b'),
  field(NULL, NULL), field(2, '2', 2), field(2, 2L);
SELECT length('成都'), length(cast('成都' AS BINARY)), octet_length('成都'), character_length('成都'),
  length(cast('a ' AS CHAR(5)));
SELECT lower('ÀB'), upper('straße'), initcap('ab-cd e_f  GH'), reverse('a成都'), reverse(120), upper(NULL),
  space(-1), repeat('ab', 0), repeat('ab', 2);
SELECT lpad('hi', 5, 'ab'), rpad('hi', 5, 'ab'), lpad('hi', 1, '?'), lpad('hi', 0, '?'), lpad('成', 3, '都'),
  lpad(7, 3, 0), lpad('a', 2, NULL);
SELECT trim('  a b  '), ltrim('  a '), rtrim(' a  '), length(trim('\ta\t'));
SELECT substr('abcdef', 0), substr('abcdef', 7), substr('abcdef', -7), substr('abcdef', -2, 9),
  substr('abcdef', 2, 0), substr('abcdef', 2, -1), substr('成都市', 2, 1), substr(12345, 2, 2),
  substr('a', NULL), substr(cast('abc' AS BINARY), 2);
SELECT instr('abc', ''), instr('', ''), instr('成都市', '市'), instr(12321, 3), instr(NULL, 'a'),
  locate('a', 'aba', 0), locate('a', 'aba', 2), locate('a', 'aba', NULL), locate('', 'ab', 3),
  locate('', 'ab', 4), locate('a', 'aba', 'x');
SELECT find_in_set('', ''), find_in_set('', 'a,,b'), find_in_set('a,b', 'a,b'), find_in_set('c', 'a,b'),
  find_in_set(NULL, 'a'), replace('aaa', 'aa', 'b'), replace('ab', '', '-'), replace('ab', 'a', NULL);
SELECT translate('abcd', 'aab', '123'), translate('abcd', 'ab', ''), translate('成都', '成', 'x'),
  translate('a', NULL, 'b'), substring_index('a--b--c', '--', 2), substring_index('a.b', '.', -5);
SELECT soundex('Robert'), soundex('Ashcraft'), soundex('Tymczak'), soundex('Pfister'), soundex(''),
  soundex('成'), levenshtein('kitten', 'sitting'), levenshtein('', 'ab');
SELECT sentences('Hello there! How are you? It costs 3.50, e.g. it\'s well-known.'), sentences(''),
  sentences(NULL), sentences('up.  down. left. (right) 50% well—known');
SELECT 'a\nb' LIKE 'a%', '' LIKE '', '' LIKE '%', 'a%' LIKE 'a\%', 'a\\b' LIKE 'a\\b', 'a.c' LIKE 'a.c',
  'abc' LIKE 'a.c', 12 LIKE '1_', NULL LIKE '%', '成都' LIKE '__';
SELECT 'a' RLIKE '', '' RLIKE '^$', 'ab' RLIKE '(?i)AB', '12' RLIKE '^\\d+$', 'a b' RLIKE '\\bb',
  'a' RLIKE cast(NULL AS STRING);
SELECT regexp_extract('ab', '(a)|(c)', 2), regexp_extract('a1b22', '(\\d+)$'),
  regexp_extract('ab', '(?<x>b)', 1), regexp_replace('abc', '', '-'), regexp_replace('abc', 'x*', '-'),
  regexp_replace('a$', '\\$', '\\$\\$'), regexp_replace('a', 'a', NULL),
  regexp_replace('a成', '[^\\x00-\\x7F]', '');
SELECT split('abc', ''), split(',a,', ','), split('a1b', 1), split(cast(NULL AS STRING), ','),
  split('a  b', '\\s'), split('ab', '(?=b)');
SELECT str_to_map('a:1,b:2:3,a:4'), str_to_map(''), str_to_map('a=1;', ';', '='),
  str_to_map(cast(NULL AS STRING)), str_to_map('a|b', '\\|'), str_to_map('k:')['k'];
SELECT hex('成'), hex(-1), hex(255), unhex('4D79'), unhex('xyz'), hex(unhex('123')), bin(-1), bin(5),
  base64(cast('' AS BINARY)), unbase64('dGVh'), md5(''), sha1('a'), sha2('a', 224), crc32('');
SELECT hex(encode('成', 'UTF-16')), hex(encode('é', 'ISO-8859-1')), decode(unhex('B3C9'), 'GBK'),
  decode(encode('a成', 'UTF-16LE'), 'UTF-16LE'), base64(aes_encrypt('tea', '0123456789abcdef')),
  aes_encrypt('tea', 'short');
SELECT conv('100', 2, 10), conv(-10, 16, -10), conv('-1', 10, 16), conv('zz', 36, 8), conv('12x', 10, 10),
  conv('1', 1, 10);
SELECT format_number(0.5D, 0), format_number(1.5D, 0), format_number(-1234.5678D, 2), format_number(1234, 2),
  format_number(0.256D, '0.0%'), format_number(1234.5BD, '#,###.##'), format_number(0.5D, '#.##'),
  format_number(NULL, 1);
SELECT printf('%5s|%-5s|%.2s', 'a', 'b', 'cde'), printf('%,d %x %o %+d', 1234567, 255, 8, 1),
  printf('%.2f %e %10.3f', 2.675D, 12345.678D, -1.5D), printf('%2$s %1$s %%', 'a', 'b'),
  printf('%b %c', true, 65);
SELECT mask('Ab-1'), mask('Ab-1', 'U', 'l', '#', '*'), mask_first_n('abcdef', 2), mask_last_n('abcdef'),
  mask_show_first_n('abcdef', 1), mask_show_last_n(123456, 2), mask(-987);
SELECT hash('a'), hash(1, 'a'), hash(NULL), hash(array(1, 2)), hash(map('a', 1)), hash(1.5D), hash(1.50BD),
  hash(true), hash(DATE '2024-01-01'), hash(cast('a' AS VARCHAR(3))), hash(named_struct('a', 1, 'b', 2L));
-- The usual way to strip emoji names halves of surrogate pairs.
SELECT regexp_replace('a😀-成', '[\\ud800\\udc00-\\udbff\\udfff\\ud800-\\udfff]', ''),
  regexp_replace('a成', '\\ud83d|[\\u4e00-\\ud900]', '');
