# The five largest responses in the logs. Each map task passes on only its own five.
apiVersion: skep.dev/v1alpha1
kind: MRJob
metadata:
  name: top-k
spec:
  input: [examples/weblog/logs]
  output: output/top-k
  mapper: {command: [awk, -F, "\t", '{ print $8 "\t" $5 }']}
  sort: -k1,1nr
  combiner: {command: [head, -n, "5"]}
  reducer: {command: [head, -n, "5"]}
