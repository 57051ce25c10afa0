#!/usr/bin/env bash
# usage: trial.sh NAMESPACE [HELM_ARGUMENT...]
# Installs skep with its own MinIO in kubectl's current cluster, and runs an example.
set -euo pipefail
cd "$(dirname "$0")/.."
namespace=${1:?usage: trial.sh NAMESPACE [HELM_ARGUMENT...]}
shift

helm upgrade --install skep charts/skep --namespace "$namespace" --create-namespace --wait \
  --set minio.enabled=true "$@"
kubectl --namespace "$namespace" apply --filename manifests/visitors.yaml
if ! kubectl --namespace "$namespace" wait --for=condition=Complete --timeout=180s hivequery/visitors; then
  kubectl --namespace "$namespace" describe hivequery/visitors
  exit 1
fi
kubectl --namespace "$namespace" get hivequery/visitors \
  --output 'jsonpath={range .status.result.firstRows[*]}{@}{"\n"}{end}'
