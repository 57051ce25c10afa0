# How often each word occurs. Summing can be done in steps, so the reducer is the combiner too.
apiVersion: v1
kind: ConfigMap
metadata:
  name: wordcount
data:
  words.awk: |
    {
      n = split(tolower($0), words, /[^a-z]+/)
      for (i = 1; i <= n; i++) if (words[i] != "") print words[i] "\t" 1
    }
  sum.awk: |
    BEGIN { FS = OFS = "\t" }
    NR > 1 && $1 "" != word { print word, sum; sum = 0 }
    { word = $1 ""; sum += $2 }
    END { if (NR) print word, sum }
---
apiVersion: skep.dev/v1alpha1
kind: MRJob
metadata:
  name: wordcount
spec:
  input: [examples/books]
  output: output/wordcount
  mapper: {command: [awk, -f, words.awk]}
  combiner: {command: [awk, -f, sum.awk]}
  reducer: {command: [awk, -f, sum.awk]}
  reducers: 2
  files: [{configMap: wordcount}]
