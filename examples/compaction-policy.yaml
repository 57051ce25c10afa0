apiVersion: skep.dev/v1alpha1
kind: CompactionPolicy
metadata:
  name: nightly
spec:
  tables:
    names: ["default.*", "sales.*"]
  smallFiles: {maxFiles: 20}
  window: {start: "22:00", end: "06:00", timeZone: Europe/Oslo}
  concurrency: 2
  executors: {memory: 1Gi, max: 2}
