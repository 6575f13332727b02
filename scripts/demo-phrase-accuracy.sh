#!/usr/bin/env bash
# Joins phrases, trains vectors on the result, and scores them on phrase analogies.
source "$(dirname -- "$0")/demo_common.sh"

find_questions questions-phrases
train_phrases
"$RANKVEC" accuracy "$vectors" <"$questions"
