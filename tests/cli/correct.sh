# shellcheck shell=bash
# jostle blames no correct program. `make correct` and `make correct-software` search for longer.

CORRECT=$BUILD/tests/correct

# passes FILE GLOB TRIALS: every cell that this machine can run passes, over the whole budget.
passes() {
    jostle 0 run --only "$2" --trials "$3" --time 2m --seed 1 "$CORRECT/$1"
    holds "all(.cells[] | select(.verdict != \"skip\");
        .verdict == \"pass\" and .failed == 0 and .trials >= $3)"
}

each_cell_was_perturbed() {
    local calm
    calm=$(jq -r '.cells[] | select(.verdict != "skip" and (.perturbed | . > 0 | not))
        | "\(.scenario)/\(.variant)"' out/result.json)
    [[ -z $calm ]] || die "no pause fired in: $calm"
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
    passes scenarios.json '[!q]*' 12
    holds 'all(.cells[]; .verdict == "pass" or .scenario == "registers")'
    each_cell_was_perturbed
}

test_quiet_waits_are_not_deadlocks() {
    passes scenarios.json quiet 4
    holds 'any(.cells[]; .perturbed > 0)'
}

# The hunt has to outlast the program's deadline of two seconds.
test_a_deadline_set_before_the_first_thread_holds() {
    jostle 0 hunt --time 3s -- "$CORRECT/early" deadline
    each_cell_was_perturbed
}

test_threaded_tools_pass() {
    passes software.json 'tool-*' 8
    each_cell_was_perturbed
}

test_python_passes() {
    [[ -e /usr/bin/python3 ]] || skip "Debian's python3 is not installed"
    passes software.json python 12
    each_cell_was_perturbed
}

test_sanitized_builds_pass() {
    "$CORRECT/software/gcc-address" >/dev/null || skip "gcc's AddressSanitizer does not work here"
    passes software.json 'sanitized-*' 12
    each_cell_was_perturbed
}
