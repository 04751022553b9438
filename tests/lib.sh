# shellcheck shell=bash
# What the tests in tests/cli share. Each runs in an empty folder, under `set -euo pipefail`.

JOSTLE=$BUILD/jostle
# shellcheck disable=SC2034 # used by the tests
PROGRAMS=$BUILD/tests/programs

die() {
    echo "$*"
    tail -n 60 stdout stderr 2>/dev/null
    exit 1
}

skip() {
    echo "$*"
    exit 77
}

need() {
    command -v "$1" >/dev/null || skip "$1 is not installed"
}

# exits STATUS COMMAND...: runs it, leaving its output in ./stdout and ./stderr.
exits() {
    local wanted=$1 status=0
    shift
    "$@" >stdout 2>stderr || status=$?
    [[ $status == "$wanted" ]] || die "exit status $status, not $wanted: $*"
}

# jostle STATUS SUBCOMMAND ARG...: the same for jostle, with its results in ./out.
jostle() {
    exits "$1" "$JOSTLE" "$2" --out out "${@:3}"
}

# holds FILTER [FILE]: the jq filter is true of out/result.json, or of FILE.
holds() {
    jq -e "$1" "${2:-out/result.json}" >/dev/null || die "not true of ${2:-the result}: $1"
}

# shows FILE REGEX, lacks FILE REGEX
shows() {
    grep -Eaq -- "$2" "$1" || die "$1 lacks: $2"
}

lacks() {
    [[ -e $1 ]] || die "$1 is missing"
    ! grep -Eaq -- "$2" "$1" || die "$1 has: $2"
}

# finds FILTER ARG...: a hunt with time to spare fails, and the jq filter is true of its finding.
finds() {
    jostle 1 hunt --time 2m "${@:2}"
    holds ".cells[0].findings[0] | $1"
}

# noted REGEX: a note beside the first cell's verdict matches.
noted() {
    holds "any(.cells[0].notes[]?; test(\"$1\"))"
}

# eventually COMMAND...: waits until it succeeds, for a minute at most.
eventually() {
    local deadline=$((SECONDS + 60))
    until "$@"; do
        ((SECONDS < deadline)) || die "never came true: $*"
        sleep 0.02
    done
}

needs_instruction_pauses() {
    [[ $(uname -m) == x86_64 ]] || skip "this needs pauses at instructions, which are for x86-64"
}
