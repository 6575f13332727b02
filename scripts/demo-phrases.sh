#!/usr/bin/env bash
# Joins phrases, trains vectors on the result, then lists those nearest to what you type.
source "$(dirname -- "$0")/demo_common.sh"

train_phrases
echo "Phrases are in lower case, with underscores: new_york"
"$RANKVEC" distance "$vectors"
