# Each order with its customer's name. The mapper tags a line by the file that it came from, and the
# tag sorts each customer before that customer's orders.
apiVersion: v1
kind: ConfigMap
metadata:
  name: join
data:
  tag.awk: |
    BEGIN { FS = OFS = "\t"; customers = ENVIRON["mapreduce_map_input_file"] ~ /customers[^\/]*$/ }
    customers { print $1, 0, $2; next }
    { print $2, 1, $1, $3 }
  join.awk: |
    BEGIN { FS = OFS = "\t" }
    $2 == 0 { id = $1; name = $3; next }
    { print $3, ($1 == id ? name : "unknown"), $4 }
---
apiVersion: skep.dev/v1alpha1
kind: MRJob
metadata:
  name: join
spec:
  input: [examples/shop/customers.tsv, examples/shop/orders.tsv]
  output: output/join
  mapper: {command: [awk, -f, tag.awk]}
  keyFields: 2
  partitioner: {fields: "-k1,1"}
  reducer: {command: [awk, -f, join.awk]}
  reducers: 2
  files: [{configMap: join}]
