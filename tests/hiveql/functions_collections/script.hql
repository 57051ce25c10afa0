SELECT array(), array(NULL), array(1, 2.5D), array(1, 'a'), array(array(1), array(2, 3)), map(),
  map(1, 'a', 1, 'b'), map('a', NULL), struct(1, 2), named_struct('A', 1, 'b', array(true));
SELECT array(1, 2)[1], array(1)[5], array(1)[-1], array(1, 2)[1Y], map('a', 1)['b'], map(1.5D, 'x')[1.5D],
  map(1L, 'x')[1], map('1', 'x')[1], named_struct('a', named_struct('b', 2)).a.b,
  array(named_struct('a', 1), named_struct('a', 2)).a;
SELECT size(array()), size(map(1, 2)), size(NULL), size(split(NULL, ',')), map_keys(map('b', 1, 'a', 2)),
  map_values(map('b', 1, 'a', NULL)), map_keys(map());
SELECT array_contains(array(1, NULL), 2), array_contains(array('a'), 'a'),
  array_contains(split(NULL, ','), 'a'), array_contains(array(1), cast(NULL AS INT));
SELECT sort_array(array('b', NULL, 'A', 'a')), sort_array(array(2.5D, -1)),
  sort_array(array(array(2), array(1, 2), array(1))), sort_array(array(struct(2, 'a'), struct(1, 'b'))),
  sort_array_by(array(named_struct('a', 1, 'b', 2), named_struct('a', 2, 'b', 1)), 'b'),
  sort_array_by(array(named_struct('a', 1), named_struct('a', 2)), 'a', 'DESC');
SELECT create_union(1, 1, 'a'), create_union(0, array(1), 'a'), extract_union(create_union(1, 1, 'a')),
  extract_union(create_union(1, 1, 'a'), 0),
  extract_union(named_struct('u', create_union(0, 1, 'a'), 'n', 2)),
  extract_union(map('k', create_union(1, 1, 'a')));
SELECT array('a\"b\\c\n', '成'), array(DATE '2024-01-01'), array(TIMESTAMP '2024-01-01 00:00:00.5'),
  array(1.50BD), array(cast('a' AS BINARY)), array(cast('a' AS CHAR(3))), map(1, array(1.0D));
SELECT struct(1, 'a') IN (struct(1, 'a'), struct(2, 'b')), array(1) IN (array(2), array(1)),
  map(1, 2) IN (map(1, 2));
SELECT explode(array(1, NULL));
SELECT posexplode(array('a', 'b'));
SELECT explode(map('a', 1, 'b', NULL));
SELECT inline(array(struct(1, 'a'), struct(2, 'b')));
SELECT stack(2, 1, 'a', 2);
SELECT json_tuple('{"a":1.0,"b":null,"c":[1, {"d":"x"}],"e":"\\u6210","f":1e3,"g":12345678901234567890}', 'a', 'b', 'c', 'e', 'f', 'g', 'A');
SELECT parse_url_tuple('http://u:p@h:80/a?x=1&y=#f', 'USERINFO', 'QUERY:y', 'QUERY:z', 'host', 'FILE');
