SELECT TRANSFORM (1) USING 'sh -c "echo no such model >&2 && exit 3"' AS (a);
