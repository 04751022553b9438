# shellcheck shell=bash disable=SC2016 # jq has variables too
# What shows only if every access is seen, and that seeing them changes nothing.

UNSAMPLED=$PROGRAMS/unsampled

# finds_and_replays CONDITION CASE...
finds_and_replays() {
    needs_instruction_pauses
    jostle 1 hunt --time 2m -- "$UNSAMPLED" "${@:2}"
    holds ".cells[0].findings[0] | $1"
    jostle 1 replay out/recipes/*.json
}

test_one_key_among_forty_thousand_is_found() {
    finds_and_replays '.cause | join(" ") | test("tallies\\[31337]")' one_key
}

test_an_inlined_fill_touches_all_of_its_block() {
    finds_and_replays '.cause | join(" ") | test("thread 2 wrote it in clear_or_check_sheet")' \
        cleared_block
}

test_a_copy_conflicts_with_the_latest_of_the_writes_that_it_reads() {
    needs_instruction_pauses
    jostle 0 hunt --time 2m --trials 12 -- "$UNSAMPLED" last_row
    holds '.cells[0].coverage.conflicts.found == 1'
}

test_a_pause_can_wait_for_the_object_of_another() {
    needs_instruction_pauses
    jostle 1 hunt --time 2m -- "$UNSAMPLED" one_key
    # Whichever access the recipe has, both threads are held between their load and their store.
    jq 'first(.pauses[].at | select(.function == "tally_own_keys")) as $at
        | {limit: "10s", when: (if $at.access == "read" then "after" else "before" end), $at} as $between
        | .pauses = [{thread: "2", until: "pause 2", limit: "10s", at: {site: "thread-start"}},
                     $between + {thread: "1", visit: 31338, until: "pause 3"},
                     $between + {thread: "2", same_object: true}]' out/recipes/*.json >recipe.json
    jostle 1 replay recipe.json
    holds '.cells[0].findings[0].pauses | any(.description | test("31337.*the same object"))'
}

test_a_read_of_a_freed_block_that_changes_nothing_fails_with_three_stacks() {
    finds_and_replays '.diagnosis == "use-after-free" and (.summary | test("read of a freed block"))
        and (.other_stacks | map(.title)) == ["allocated by thread 0", "freed by thread 2"]' \
        quiet_late_use
}

test_the_three_stacks_do_not_depend_on_room_in_the_log() {
    needs_instruction_pauses
    jostle 0 hunt --time 2m --trials 8 -- "$UNSAMPLED" last_of_many
    holds '.cells[0].warnings[0].other_stacks | map(.title) ==
        ["allocated by thread 2", "freed by thread 2"] and
        all(any(.frames[]; .function == "read_last_of_many"))'
}

test_two_spawned_programs_race_on_a_file() {
    finds_and_replays '.cause | join(" ") | test("the file `count-")' two_programs file
}

test_two_spawned_programs_race_on_a_mapping() {
    finds_and_replays '.cause | join(" ") | test("meanwhile thread p. wrote it in count_in_mapping")' \
        two_programs mapping
}

test_a_limit_that_only_tracing_exceeds_is_a_warning() {
    needs_instruction_pauses
    jostle 0 hunt --time 2m --trials 8 -- "$UNSAMPLED" hurried
    holds '.cells[0].warnings[0] | .kind == "timing" and (.cause[0] | test("traced"))'
}

test_a_deadlock_that_only_tracing_brings_about_is_a_failure() {
    needs_instruction_pauses
    finds '.kind == "deadlock"' --no-shrink -- "$UNSAMPLED" hurried deadlock
}

test_real_software_gives_the_same_results_with_every_site_probed() {
    needs_instruction_pauses
    local work
    for work in xz zstd gzip bzip2 openssl sqlite3 python; do
        ONE_THREAD=$BUILD/bench/one_thread.so "$BUILD/bin/trace-all" \
            "$ROOT/bench/tracing/work" "$work" 2 >stdout
        jq -e '.whole and .sites > 1000 and .events > 100' stdout
    done
}
