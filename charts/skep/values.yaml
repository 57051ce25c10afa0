image:
  repository: skep
  # Defaults to the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets for pulling the images.
  pullSecrets: []

# Where tables, the catalog, shuffle and results live, as s3://bucket/path.
# Scripts may use any location in that bucket and none outside it.
warehouse: ""

s3:
  # Empty for Amazon S3.
  endpoint: ""
  region: us-east-1
  # A Secret that holds AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
  secret: ""
  # A private certificate authority for the endpoint, as PEM in a ConfigMap.
  ca:
    configMap: ""
    key: ca.crt

# What LOCAL means in a HiveQuery applied with kubectl: a folder of the bucket, such as
# s3://bucket/local. While it is empty, such scripts are refused.
localPrefix: ""

# Prefixes in old scripts and the URLs that they now mean, such as
#   "hdfs://namenode/": s3://bucket/
#   "/": s3://bucket/
locationMappings: {}

status:
  # How many rows of a result go into status, and so into etcd. 0 turns that off.
  firstRows: 10

executors:
  # Defaults for a HiveQuery's spec.executors.
  memory: 1Gi
  cpu: "1"
  max: 4
  # The share of its CPU limit that a pod requests.
  cpuRequestPercent: 25
  # The most that a pod may spill to its emptyDir.
  scratch: 20Gi
  # How long an idle pod waits for another run.
  idleSeconds: 15
  # How long a run waits when none of its pods can start.
  startTimeoutSeconds: 300
  # Defaults to the operator's image, and must hold the same version of skep.
  image: ""
  nodeSelector: {}
  tolerations: []

operator:
  # One leads, and another takes its runs over if it dies.
  replicas: 1
  # Further runs stay Pending.
  maxRuns: 32
  # A `tracing` filter.
  logLevel: info
  # text or json.
  logFormat: text
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}
  nodeSelector: {}
  tolerations: []

# Lets only executors reach the scheduler, and nothing reach an executor.
networkPolicy:
  enabled: true

rbac:
  # Who may reach the operator through the API server's proxy. That alone shows nothing: each
  # request needs a token from the status of the run that it asks for.
  proxySubjects:
    - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}

crds:
  # Turn this off for every release but the first in a cluster.
  install: true

# A store for trials, in place of `warehouse` and `s3`. Its data ends with its pod.
minio:
  enabled: false
  image: quay.io/minio/minio:RELEASE.2025-09-07T16-13-09Z
  accessKey: skep-trial
  secretKey: skep-trial-secret
