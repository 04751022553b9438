# shellcheck shell=bash disable=SC2016 # jq has variables too
# Pauses inside a copy, and past a store that is still buffered.

HALFWAY=$PROGRAMS/halfway

# replays_with STATUS CASE FUNCTION ACCESS WHEN: thread 1 is held at that site while thread 2 runs.
replays_with() {
    jq --arg case "$2" --arg function "$3" --arg access "$4" --arg when "$5" '
        .command[1] = $case | del(.finding) |
        .pauses = [{thread: "2", until: "pause 2", limit: "10s", patient: true,
                    at: {site: "thread-start"}},
                   {thread: "1", $when, limit: "10s", patient: true,
                    at: ({site: "instruction", module: "halfway", $function, $access,
                          clues: {alike: "1 of 1"}} *
                         if $access == "call" then {target: "memcpy"}
                         else {target: "reading", clues: {size: 4}} end)}]' \
        found.json >recipe.json
    jostle "$1" replay recipe.json
}

test_a_copy_is_torn_in_either_direction() {
    needs_instruction_pauses
    finds '.diagnosis == "torn-copy" and (.cause | join(" ") | test("`banner`")) and
        .replay.failed >= 19' -- "$HALFWAY" copy
    cp out/recipes/*.json found.json
    replays_with 1 copy replace_banner call halfway
    replays_with 0 copy replace_banner call before
    replays_with 1 copy_first copy_banner call halfway
    replays_with 0 copy_first copy_banner call before
}

test_a_load_passes_a_store_unless_another_thread_fences_it() {
    needs_instruction_pauses
    finds '.diagnosis == "missing-fence" and .replay.failed >= 19 and
        (.cause | join(" ") | test("`reading`") and test("`writing`"))' -- "$HALFWAY" flags
    cp out/recipes/*.json found.json
    replays_with 1 flags enter_as_reader write halfway
    replays_with 0 flags enter_as_reader write before
    replays_with 0 barrier enter_as_reader write halfway
}
