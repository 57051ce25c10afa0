# One round of k-means: each point goes to its nearest centre, and each centre moves to the mean of
# its points. examples/points/kmeans.sh repeats it until no centre moves.
apiVersion: v1
kind: ConfigMap
metadata:
  name: kmeans-scripts
data:
  nearest.awk: |
    BEGIN {
      FS = OFS = "\t"
      while ((getline < "centres.tsv") > 0) { id[++k] = $1; x[k] = $2; y[k] = $3 }
    }
    {
      for (i = 1; i <= k; i++) {
        distance = ($1 - x[i]) * ($1 - x[i]) + ($2 - y[i]) * ($2 - y[i])
        if (i == 1 || distance < least) { least = distance; nearest = i }
      }
      print id[nearest], $1, $2
    }
  mean.awk: |
    function emit() { printf "%s\t%.3f\t%.3f\n", id, x / n, y / n; x = y = n = 0 }
    NR > 1 && $1 != id { emit() }
    { id = $1; x += $2; y += $3; n++ }
    END { if (NR) emit() }
---
apiVersion: skep.dev/v1alpha1
kind: MRJob
metadata:
  name: kmeans
spec:
  input: [examples/points/points.tsv]
  output: output/kmeans
  mapper: {command: [awk, -f, nearest.awk]}
  reducer: {command: [awk, -f, mean.awk]}
  files:
    - configMap: kmeans-scripts
    - location: examples/points/centres.tsv#centres.tsv
