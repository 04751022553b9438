# shellcheck shell=bash
# The CPUs that each thread of a trial may really use.

allowed_cpus() {
    "$PROGRAMS/placed"
    head -n 1 cpus
}

# places PLACEMENT FILTER [WRAPPER...]: the filter is true of the threads' lists of CPUs.
places() {
    local workload
    for workload in "\"command\": [\"$PROGRAMS/placed\"]" \
        "\"command\": [\"sh\", \"-c\", \"'$PROGRAMS/placed'; true\"]" \
        "\"library\": \"$PROGRAMS/placed.so\", \"actors\": \"tell_cpus\", \"threads\": 4"; do
        echo "{\"format\": 1, \"scenarios\": [{\"name\": \"a\", $workload}]}" >scenarios.json
        rm -f cpus
        exits 0 "${@:3}" "$JOSTLE" run --out out --placement "$1" --trials 4 --jobs 1
        jq -s . cpus >lists
        holds "length == 16 and ($2)" lists
    done
}

test_each_placement_pins_each_thread() {
    local all
    all=$(allowed_cpus)
    places free "all(. == $all)"
    places single "unique | length == 1 and (.[0] | length == 1 and inside($all))"
    [[ $all == *,* ]] || skip "there is only one CPU"
    for placement in spread packed; do
        places "$placement" "all(length == 1) and (flatten - $all == []) and
            (.[:4] | unique | length) == ([4, ($all | length)] | min)"
    done
}

test_taskset_is_respected() {
    local last
    last=$(allowed_cpus | jq last)
    places free "all(. == [$last])" taskset -c "$last"
    places single "all(. == [$last])" taskset -c "$last"
    rm cpus
    jostle 0 hunt --placement single --trials 3 -- taskset -c "$last" "$PROGRAMS/placed"
    [[ $(sort -u cpus) == "[$last]" ]] || die "the command's own choice was overridden"
}

test_a_placement_that_cannot_be_had_is_skipped() {
    for placement in spread cross-numa; do
        exits 125 taskset -c "$(allowed_cpus | jq first)" \
            "$JOSTLE" hunt --out out --placement "$placement" -- true
        holds '.cells[0] | .verdict == "skip" and .trials == 0 and (.reason | test("CPU|NUMA"))'
    done
}
