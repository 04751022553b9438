# shellcheck shell=bash
# jostle blames no correct program. `make correct` and `make correct-software` search for longer.

CORRECT=$BUILD/tests/correct

# passes FILE GLOB TRIALS: every cell that this machine can run passes, over the whole budget.
passes() {
    jostle 0 run --only "$2" --trials "$3" --time 2m --seed 1 "$CORRECT/$1"
    holds "all(.cells[] | select(.verdict != \"skip\");
        .verdict == \"pass\" and .failed == 0 and .trials >= $3)"
    holds 'all(.cells[].warnings[]; .kind != "data-race")'
}

# A few trials may by chance hold no thread, so such a scenario gets more before that counts.
passes_perturbed() {
    local calm='.cells[] | select(.verdict != "skip" and (.perturbed | . > 0 | not))' name
    passes "$@"
    cp out/result.json first.json
    for name in $(jq -r "[$calm | .scenario] | unique[]" first.json); do
        passes "$1" "$name" $(($3 * 8))
        holds "[$calm] == []"
    done
}

test_every_case_is_in_the_scenario_file() {
    local program name
    for program in "$CORRECT"/*; do
        [[ -f $program && -x $program ]] || continue
        name=${program##*/}
        diff <("$program") <(jq -r --arg name "$name" \
            '.scenarios[] | select(.name == $name) | .variants | keys_unsorted[]' \
            "$CORRECT/scenarios.json") || die "the cases of $name differ from the file's"
    done
    [[ ${name-} ]] || die "no program is built"
}

test_small_programs_pass() {
    passes_perturbed scenarios.json '[!q]*' 12
    # Only the programs that are written for x86-64 may be skipped, and only elsewhere.
    local optional='[]'
    [[ $(uname -m) == x86_64 ]] ||
        optional=$(jq -c '[.scenarios[] | select(.requires) | .name]' "$CORRECT/scenarios.json")
    holds "[.cells[] | select(.verdict != \"pass\") | .scenario] - $optional == []" first.json
}

test_quiet_waits_are_not_deadlocks() {
    passes scenarios.json quiet 4
    holds 'any(.cells[]; .perturbed > 0)'
}

# The hunt has to outlast the program's deadline of two seconds.
test_a_deadline_set_before_the_first_thread_holds() {
    jostle 0 hunt --time 3s -- "$CORRECT/early" deadline
    holds '.cells[0].perturbed > 0'
}

test_a_shared_allocator_keeps_its_probes() {
    jostle 0 hunt --trials 30 -- "$CORRECT/heap-shared" detached_threads
    lacks stdout 'only at calls'
}

test_threaded_tools_pass() {
    passes_perturbed software.json 'tool-*' 8
}

test_python_passes() {
    [[ -e /usr/bin/python3 ]] || skip "Debian's python3 is not installed"
    passes_perturbed software.json python 12
}

test_sanitized_builds_pass() {
    "$CORRECT/software/gcc-address" >/dev/null || skip "gcc's AddressSanitizer does not work here"
    passes_perturbed software.json 'sanitized-*' 12
}

# One thread lifts the probes while the other is about to take a signal on a stack too small for them.
test_a_thread_waits_until_the_probes_that_it_cannot_bear_are_lifted() {
    jostle 0 hunt --time 2m --trials 3000 -- "$CORRECT/faults" small_alternate
}
