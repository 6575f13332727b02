#!/usr/bin/env bash
# Trains word vectors, then completes the analogies that you type.
source "$(dirname -- "$0")/demo_common.sh"

train_words
echo "Type three words, such as: man king woman"
"$RANKVEC" analogy "$vectors"
