# shellcheck shell=bash disable=SC2016 # jq has variables of its own
# Files of format 1, as the release 5a13b3c wrote and read them. They must always open, whole.

RELEASED=$ROOT/tests/released/5a13b3c

test_results_open_whole() {
    local folder status
    for folder in run:1 hunt:1 replay:1 compare:0; do
        status=${folder#*:} folder=$RELEASED/${folder%:*}
        jostle "$status" report "$folder"
        # Every value of the stored result is in the one that is written from it.
        jq -e --slurpfile stored "$folder/result.json" '. as $now | $stored[0] |
            all(paths(type != "object" and type != "array") as $path | getpath($path) == ($now | getpath($path)); .)' \
            out/result.json >/dev/null || die "something of $folder was lost"
    done
}

test_a_result_serves_as_a_baseline() {
    cp "$PROGRAMS/race" .
    jostle 1 hunt --time 2m --baseline "$RELEASED/hunt" -- ./race
    holds '.cells[0] | .findings[0].novelty == "known" and .gone == []'
}

test_recipes_replay() {
    needs_instruction_pauses
    local recipe manner
    for manner in crash exit deadlock; do
        recipe=$(echo "$RELEASED"/run/recipes/race-"$manner"-*.json)
        jostle 1 replay "$recipe" -- "$PROGRAMS/race" "$manner"
        holds '.cells[0] | .failed > 10 and .reason == null and all(.pauses[]; .found)'
    done
}

test_the_scenario_file_gives_the_same_cells_and_verdicts() {
    cp "$RELEASED/scenarios.json" "$PROGRAMS"/{race,habits} .
    jostle 1 run
    local cells='[.cells[] | [.scenario, .variant, .threads, .placement, .verdict]]'
    diff <(jq "$cells" "$RELEASED/run/result.json") <(jq "$cells" out/result.json)
}
