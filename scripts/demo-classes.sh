#!/usr/bin/env bash
# Trains word vectors and sorts the words into 500 classes.
source "$(dirname -- "$0")/demo_common.sh"

train_vectors "$corpus" "$output_directory/classes.txt" -classes 500 -window 8
LC_ALL=C sort -s -k 2,2n "$output_directory/classes.txt" >"$output_directory/classes.sorted.txt"
echo "The words are listed by class in $output_directory/classes.sorted.txt"
