#!/usr/bin/env bash
# usage: kmeans.sh [FLAG_OF_SKEP_RUN...] | kmeans.sh --cluster [FLAG_OF_KUBECTL...]
# Repeats manifests/mapreduce/kmeans.yaml, each round on the centres of the last, until they stay
# where they are, and prints them. `skep fs` must reach the store that the jobs use.
set -euo pipefail
manifest=$(dirname "$0")/../../manifests/mapreduce/kmeans.yaml
centres=examples/points/centres.tsv

for round in {1..50}; do
  job=$(sed -e "s|: kmeans\$|&-$round|" -e "s|output/kmeans\$|&-$round|" \
    -e "s|location: .*#|location: $centres#|" "$manifest")
  if [[ ${1:-} == --cluster ]]; then
    kubectl apply "${@:2}" -f - <<<"$job" >&2
    skep results "${@:2}" "mrjob/kmeans-$round"
  else
    skep run -S "$@" -f - <<<"$job"
  fi
  before=$(skep fs -cat "$centres")
  centres=output/kmeans-$round/part-00000
  after=$(skep fs -cat "$centres")
  if [[ $after == "$before" ]]; then
    echo "$after"
    exit
  fi
done
echo "the centres still move after $round rounds" >&2
exit 1
