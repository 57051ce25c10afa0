SET hivevar:j={"s":{"f":[{"w":8,"t":"apple"},{"w":9.50,"t":"pear"}],"m":[[1,2,{"a":"x"}],[3]],"e":[],"n":null},"a b":1,"k:v":2,"z-z":3,"成":4,"d.e":5};
SELECT get_json_object('${j}', '$.s.f[1]'), get_json_object('${j}', '$.s.f.t'),
  get_json_object('${j}', '$.s.f[*].w'), get_json_object('${j}', '$.s.f[*]'),
  get_json_object('${j}', '$.s.f[0].x'), get_json_object('${j}', '$.s.e'), get_json_object('${j}', '$.s.n');
SELECT get_json_object('${j}', '$.s.m[0][1]'), get_json_object('${j}', '$.s.m[*]'),
  get_json_object('${j}', '$.s.m[*][0]'), get_json_object('${j}', '$.s.m[0][*]'),
  get_json_object('${j}', '$.s.m[*][*]'), get_json_object('${j}', '$.s.m[0][2].a'),
  get_json_object('${j}', '$.s.m[0][*].a'), get_json_object('${j}', '$.s.e[*]');
SELECT get_json_object('${j}', '$.a b'), get_json_object('${j}', '$.k:v'), get_json_object('${j}', '$.z-z'),
  get_json_object('${j}', '$.成'), get_json_object('${j}', '$.d.e'), get_json_object('${j}', "$['a b']"),
  get_json_object('${j}', '$.*'), get_json_object('${j}', '$..t'), get_json_object('${j}', '$.s[0]'),
  get_json_object('${j}', '$.');
SELECT get_json_object('[1,{"a":2}]', '$[1].a'), get_json_object('[1, 2]', '$'),
  get_json_object('[1,2]', '$.[0]'), get_json_object('[{"a":1},{"a":2}]', '$.a'),
  get_json_object('[{"a":1},{"a":2}]', '$[*].a'), get_json_object('{"a":1', '$.a'), get_json_object('', '$'),
  get_json_object('1', '$'), get_json_object("{'a':1}", '$.a'), get_json_object('{"a":1} x', '$.a'),
  get_json_object('{"a":"x\\/y"}', '$.a'), get_json_object('{"a":12345678.90}', '$.a');
SELECT parse_url('http://h', 'PATH'), parse_url('http://h?a=1', 'FILE'), parse_url('HTTP://H/', 'PROTOCOL'),
  parse_url('s3://b/k', 'HOST'), parse_url('http://h:x/', 'HOST'), parse_url('http://[::1]:80/', 'HOST'),
  parse_url('http://h/a b?q=a=b&q=2', 'QUERY', 'q'), parse_url('http://h/?ab=1&b=2', 'QUERY', 'b'),
  parse_url('http://h/', 'host'), parse_url('http://h/#a?b', 'QUERY'), parse_url('file:/a/../b', 'PATH');
SET hivevar:x=<a><b id="1">2</b><b id="2">3.5</b><c>t</c></a>;
SELECT xpath('${x}', 'a/b/text()'), xpath('${x}', '//@id'), xpath('${x}', 'a/z'), xpath('${x}', 'a/b'),
  xpath_string('${x}', 'a'), xpath_string('${x}', 'a/z'), xpath_boolean('${x}', 'a/b = 2'),
  xpath_boolean('${x}', 'a/z');
SELECT xpath_int('${x}', 'sum(a/b)'), xpath_long('${x}', 'a/c'), xpath_short('${x}', 'count(a/*)'),
  xpath_double('${x}', 'a/c'), xpath_float('${x}', 'a/b[@id="2"] * 2'), xpath_number('${x}', '1 div 0');
