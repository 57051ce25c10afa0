apiVersion: v2
name: skep
description: Hive and MapReduce without Hadoop. Runs HiveQuery resources in executor pods over S3.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.29.0-0"
