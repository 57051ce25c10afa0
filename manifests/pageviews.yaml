# Declares a table over logs that another program drops into day=…/ under its status.location.
# New days become partitions by themselves, and those over 90 days old are let go.
apiVersion: skep.dev/v1alpha1
kind: Table
metadata:
  name: pageviews
spec:
  database: example_pageviews
  columns:
    - {name: user_id, type: bigint}
    - {name: url, type: string, comment: With its query string}
  partitionedBy:
    - {name: day, type: string}
  serdeProperties: {field.delim: "\t"}
  external: true
  discoverPartitions: true
  retention: {days: 90}
