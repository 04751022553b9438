# shellcheck shell=bash
# Stored results for the tests of reports, made from the samples in tests/results.

SAMPLES=$ROOT/tests/results

# variant FOLDER FILTER: a copy of the sample suite, changed by a jq filter.
variant() {
    cp -r "$SAMPLES/suite" "$1"
    jq "$2" "$SAMPLES/suite/result.json" >"$1/result.json"
}

# suite_of COUNT FOLDER [FILTER]: a run of so many tests, as tests.jq describes, changed by a filter.
suite_of() {
    cp -r "$SAMPLES/suite" "$2"
    jq --argjson count "$1" -f "$SAMPLES/tests.jq" "$SAMPLES/suite/result.json" |
        jq "${3:-.}" >"$2/result.json"
}
