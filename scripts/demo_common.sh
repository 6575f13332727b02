# Sourced by the demos, whose arguments are [CORPUS] [FLAGS OF rankvec train]. See docs/tools.md.
# shellcheck shell=bash
set -euo pipefail

scripts_directory=$(dirname -- "${BASH_SOURCE[0]}")
output_directory=${DEMO_DIR:-rankvec-demo}

exit_with_error() {
    echo "${0##*/}: $1" >&2
    exit 1
}

# download_file NAME ALTERNATIVE: ALTERNATIVE is the advice to print if the download fails.
download_file() {
    python3 "$scripts_directory/download_data.py" "$output_directory" "$1" || exit_with_error "or $2"
}

# find_questions NAME: sets $questions. The demos call it before training, so that they fail early.
find_questions() {
    questions=${QUESTIONS:-$output_directory/eval/$1.txt}
    [[ -n ${QUESTIONS:-} ]] || download_file "$1" "set QUESTIONS to a file of analogies"
    [[ -r $questions && ! -d $questions ]] || exit_with_error "cannot read the questions in $questions"
}

# train_vectors CORPUS OUTPUT [FLAG VALUE]...: the user's flags override the demo's.
train_vectors() {
    local flags=(-train "$1" -output "$2")
    shift 2
    set -- "$@" -size 200 -negative 15 -sample 1e-4
    while (($#)); do
        [[ " ${user_flags[*]-} " =~ \ -?$1[\ =] ]] || flags+=("$1" "$2")
        shift 2
    done
    "$RANKVEC" train "${flags[@]}" ${user_flags[@]+"${user_flags[@]}"}
}

train_words() {
    vectors=$output_directory/vectors.bin
    train_vectors "$corpus" "$vectors" -binary 1 -window 8
}

# Two passes give phrases of up to four words. Lower-casing comes last, as case helps to detect names.
train_phrases() {
    vectors=$output_directory/vectors-phrase.bin
    "$RANKVEC" phrases -train "$corpus" -output "$output_directory/phrases-1.txt" -threshold 200
    "$RANKVEC" phrases -train "$output_directory/phrases-1.txt" -output "$output_directory/phrases-2.txt" -threshold 100
    LC_ALL=C tr '[:upper:]' '[:lower:]' <"$output_directory/phrases-2.txt" |
        train_vectors - "$vectors" -binary 1 -window 10
}

case ${1:-} in
-h | -help | --help)
    sed -n '2s/^# //p' "$0"
    echo "Usage: $0 [CORPUS] [FLAGS OF rankvec train]"
    echo "Without a corpus it downloads text8. Results go to $output_directory; DEMO_DIR names another directory."
    exit 0
    ;;
"" | -?*) corpus= ;;
*)
    corpus=$1
    shift
    ;;
esac
user_flags=("$@")

if [[ -z ${RANKVEC:-} ]]; then
    RANKVEC=$scripts_directory/../.venv/bin/rankvec
    [[ -x $RANKVEC ]] || RANKVEC=rankvec
fi
command -v "$RANKVEC" >/dev/null || exit_with_error "cannot find $RANKVEC; run make in the checkout, or set RANKVEC"

mkdir -p -- "$output_directory"
if [[ -z $corpus ]]; then
    corpus=$output_directory/text8
    download_file text8 "give a corpus of your own: $0 CORPUS"
fi
