# Distinct visitors of each day, from gzip logs. The day comes from the name of the mapper's file.
# The key is the day and the visitor, but only the day chooses the reducer: a secondary sort, which
# lets the reducer count without remembering anyone.
apiVersion: v1
kind: ConfigMap
metadata:
  name: unique-visitors
data:
  visits.sh: |
    #!/bin/sh
    day=${mapreduce_map_input_file##*day=}
    awk -F '\t' -v day="${day%%/*}" '
      $7 == 200 { print day "\t" $3; next }
      { errors++ }
      END { print "reporter:counter:weblog,not 200," errors + 0 > "/dev/stderr" }'
  count.awk: |
    BEGIN { FS = OFS = "\t" }
    NR > 1 && $1 != day { print day, visitors; visitors = 0 }
    $1 != day || $2 != visitor { visitors++ }
    { day = $1; visitor = $2 }
    END { if (NR) print day, visitors }
---
apiVersion: skep.dev/v1alpha1
kind: MRJob
metadata:
  name: unique-visitors
spec:
  input: ["examples/weblog/logs/day=*/*.gz"]
  output: output/unique-visitors
  mapper: {command: [visits.sh]}
  keyFields: 2
  partitioner: {fields: "-k1,1"}
  reducer: {command: [awk, -f, count.awk]}
  reducers: 2
  files: [{configMap: unique-visitors}]
