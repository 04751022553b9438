# shellcheck shell=bash disable=SC2154 # bench/run sets the options
# With its checks compiled out, a program's race shows only as a warning. TSan says which have one.

tsan_runs=10 race_seconds=1

# compile OUTPUT FLAG...: the current program, without its checks.
compile() {
    local compiler=("${CC:-cc}") flags
    [[ $source == *.c ]] || compiler=("${CXX:-c++}" -std=c++17)
    read -ra flags <<<"$(header flags)"
    "${compiler[@]}" -O2 -g -pthread -D_GNU_SOURCE "${flags[@]}" -DUNCHECKED "${@:2}" \
        "$source" -o "$1"
}

# tsan_report FLAG...: the first data race that TSan reports in a few runs, if any.
tsan_report() {
    local run
    compile "$scratch/tsan" -fsanitize=thread "$@"
    for ((run = 0; run < tsan_runs; run++)); do
        # Older runtimes cannot bear the randomised addresses of newer kernels.
        TSAN_OPTIONS=atexit_sleep_ms=0 timeout 5 setarch -R "$scratch/tsan" </dev/null \
            >/dev/null 2>"$scratch/report" || true
        ! grep -q 'FATAL: ThreadSanitizer' "$scratch/report" || die "TSan does not run here"
        ! sed -n '/ThreadSanitizer: data race/,/^SUMMARY/{p;/^SUMMARY/q}' "$scratch/report" |
            grep . || return 0
    done
}

# hunt_race BINARY SEED: the time to the first warning, and whether it names a function with the bug.
hunt_race() {
    hunt --strict --seed "$2" --time "$race_seconds" -- "$1" |
        jq -c --arg functions "$(header functions)" '
        def names: [.cause[]?, .other_stacks[]?.frames[].function | strings | scan("~?\\w+")]
            | any(IN($functions | split(" ")[]));
        (.warnings // [] | map(select(.kind == "data-race"))) as $races
        | {seconds: .wall, summary: $races[0].summary, warned: ($races != []),
           named: any($races[]; names), failed: any(.findings[]?; names),
           failed_at: .first_failure_seconds}'
}

hunt_unchecked() {
    local seed report twin_report=
    if [[ $source == *.rs ]]; then
        skipped "safe Rust has no data races"
        return
    fi
    report=$(tsan_report)
    # TSan cannot see libgomp's locks, so it reports the twin too.
    [[ -z $report ]] || twin_report=$(tsan_report -DFIXED)
    compile "$scratch/unchecked"
    compile "$scratch/twin" -DFIXED
    jq -n --arg report "$report" --arg twin "$twin_report" '{tsan: (
        if $report == "" then "none" elif $twin != "" then "in the twin too"
        elif $report | test("Location is file descriptor") then "descriptor"
        else "race" end)}'
    for ((seed = 1; seed <= seeds; seed++)); do
        hunt_race "$scratch/unchecked" "$seed"
        [[ $report ]] || break
    done | jq -cs '{hunts: .}'
    hunt_race "$scratch/twin" 1 | jq -c '{twin: .summary}'
}

measure_races() {
    each_program hunt_unchecked
}
