#!/usr/bin/env bash
# Trains word vectors, then lists the words nearest to those that you type.
source "$(dirname -- "$0")/demo_common.sh"

train_words
"$RANKVEC" distance "$vectors"
