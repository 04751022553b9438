# shellcheck shell=bash disable=SC2154 # bench/run sets the options
# Which programs to measure, and what their headers say.

# chosen GROUP/NAME
chosen() {
    local glob
    for glob in "${globs[@]:-*}"; do
        # shellcheck disable=SC2053 # it is a pattern
        [[ $1 != $glob && ${1#*/} != $glob && $1 != */$glob/* ]] || return 0
    done
    return 1
}

# header KEY: that line of the current program's opening comment.
header() {
    sed -n "s|^[ /*]*$1: ||p" "$source"
}

# row GROUP/NAME: prints the JSON objects on standard input as one row of results.
row() {
    jq -cs --arg id "$1" '($id | capture("(?<group>[^/]*)/(?<name>.*)")) + add'
}

# skipped REASON
skipped() {
    jq -n --arg reason "$1" '{skipped: $reason}'
}

progress() {
    echo "bench: $section $1" >&2
}

# each_program FUNCTION: a row for each chosen program, from what FUNCTION BINARY prints.
each_program() {
    local source id count=0
    for source in "$bench"/programs/{tuning,held-out,hard,hard-untuned,easy}/*.{c,cpp,rs}; do
        id=${source#"$bench/programs/"} id=${id%.*}
        chosen "$id" || continue
        progress "$id"
        count=$((count + 1))
        if [[ -x $build/bench/programs/$id ]]; then
            "$1" "$build/bench/programs/$id"
        elif [[ $source == *.rs ]] && ! command -v rustc >/dev/null; then
            skipped "rustc is not installed"
        else
            die "$id is not built; run make bench-programs"
        fi | row "$id"
    done
    ((count)) || progress "has no program that matches ${globs[*]}"
}
