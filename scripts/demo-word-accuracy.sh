#!/usr/bin/env bash
# Trains word vectors and scores the 30,000 most frequent on word analogies.
source "$(dirname -- "$0")/demo_common.sh"

find_questions questions-words
train_words
"$RANKVEC" accuracy "$vectors" 30000 <"$questions"
