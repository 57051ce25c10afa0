SELECT reflect('java.net.URLDecoder', 'decode', 'a+b%20%E6%88%90%FF', 'UTF-8'),
  reflect('java.net.URLDecoder', 'decode', '%B3%C9', 'GBK'),
  reflect('java.net.URLDecoder', 'decode', 'a%2Fb'),
  java_method('java.net.URLEncoder', 'encode', 'a b*~/成', 'UTF-8');
SELECT length(reflect('java.util.UUID', 'randomUUID')),
  reflect('org.apache.commons.codec.digest.DigestUtils', 'md5Hex', 'tea'),
  reflect('org.apache.commons.codec.digest.DigestUtils', 'sha256Hex', 'tea');
SELECT reflect('java.lang.String', 'valueOf', 1), reflect('java.lang.String', 'valueOf', true),
  reflect('java.lang.Math', 'max', 2, 3), reflect('java.lang.Math', 'min', 2.5D, 3D),
  reflect('java.lang.Math', 'round', -2.5D), reflect('java.lang.Math', 'floor', 1.9D),
  reflect('java.lang.Math', 'exp', 1D), reflect('java.lang.Math', 'abs', -2);
