#!/bin/sh
awk -F '\t' 'NR > 1 && $1 != who { print who "\t" trail; trail = "" } { who = $1; trail = trail $2 } END { print who "\t" trail }'
