# The counts that train a naive Bayes classifier: documents of each label, and each word under each
# label. The built-in `aggregate` does the summing.
apiVersion: v1
kind: ConfigMap
metadata:
  name: naive-bayes
data:
  counts.awk: |
    BEGIN { FS = OFS = "\t" }
    {
      print "LongValueSum:" $1, 1
      n = split($2, words, " ")
      for (i = 1; i <= n; i++) print "LongValueSum:" $1 "/" words[i], 1
    }
---
apiVersion: skep.dev/v1alpha1
kind: MRJob
metadata:
  name: naive-bayes
spec:
  input: [examples/reviews]
  output: output/naive-bayes
  mapper: {command: [awk, -f, counts.awk]}
  combiner: {command: [aggregate]}
  reducer: {command: [aggregate]}
  files: [{configMap: naive-bayes}]
