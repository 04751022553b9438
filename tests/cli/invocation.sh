# shellcheck shell=bash
# What run and hunt do round the engine: choosing cells, budgets, input and output.

suite() {
    cat >scenarios.json <<'END'
{"format": 1, "defaults": {"command": "true", "trials": 2},
 "scenarios": [{"name": "a", "placement": ["free", "single"], "variants": {"old": {}, "new": {}}},
               {"name": "b"}]}
END
}

test_options_choose_and_override_cells() {
    suite
    jostle 0 run --only '*/new' --only b --placement single --trials 3 --seed 18446744073709551615
    holds '[.cells[] | [.scenario, .variant, .placement, .trials]] ==
        [["a", "new", "single", 3], ["b", null, "single", 3]] and .seed == "18446744073709551615"'
    jostle 125 run --only b --only a/odl
    shows stderr 'a/odl matches no scenario'
}

test_shards_split_cells_and_then_trials() {
    suite
    jostle 0 run --shard 2/3
    holds '[.cells[].index] == [1, 4] and .shard.cells == 5'
    for i in 1 2 3; do
        jostle 0 hunt --shard "$i/3" --trials 7 -- true
        holds ".cells[0].trials == $((i == 1 ? 3 : 2))"
    done
}

test_each_run_gets_a_folder_of_its_own() {
    exits 0 "$JOSTLE" hunt --trials 1 --json -- true
    holds '.cells[0].scenario == "true"' stdout
    "$JOSTLE" hunt --trials 1 -- true | true
    [[ $(find jostle-out -name result.json | wc -l) == 2 ]] || die "a result is missing"
}

test_the_commit_under_test_is_recorded() {
    need git
    git init -q .
    git -c user.name=test -c user.email=test@localhost commit -q --allow-empty -m first
    for step in status 'pack-refs --all' 'checkout -q --detach'; do
        # shellcheck disable=SC2086 # a step is several words
        git $step
        jostle 0 hunt --trials 1 -- true
        holds ".commit == \"$(git rev-parse HEAD)\""
    done
}

test_every_trial_reads_our_input() {
    echo needle >input
    jostle 0 hunt --trials 4 -- grep -q needle <input
    jostle 0 hunt --trials 4 -- grep -q needle <<<needle
    shows out/stdin needle
    jostle 0 hunt --trials 4 --stdin - -- grep -q needle < <(sleep 0.1 && echo needle)
    mkfifo silent
    jostle 0 hunt --trials 1 -- cat <>silent
    shows stderr 'open but silent'
    jostle 125 hunt --stdin /dev/zero -- true
    shows stderr 'limit of 64 MB'
}

test_cells_not_reached_are_no_pass() {
    cat >scenarios.json <<'END'
{"format": 1, "defaults": {"time": "1m"},
 "scenarios": [{"name": "a", "command": "touch started"}, {"name": "b", "command": "true"}]}
END
    "$JOSTLE" run --out out >stdout 2>stderr &
    local pid=$!
    eventually test -e started
    kill -TERM "$pid"
    wait "$pid" || [[ $? == 143 ]]
    holds '.interrupted == "SIGTERM" and .cells[1].verdict == "skip"'
}

test_a_probe_that_cannot_start_says_why() {
    cat >scenarios.json <<'END'
{"format": 1, "defaults": {"command": "true"}, "scenarios": [
  {"name": "typo", "requires": {"probe": "./has-gup", "reason": "no GPU"}},
  {"name": "lacking", "requires": {"probe": "false", "reason": "no GPU"}}]}
END
    jostle 125 run
    holds 'all(.cells[]; .verdict == "skip" and .reason == "no GPU") and .cells[1].notes == []'
    shows stdout 'has-gup.*No such file'
}

test_a_thread_count_that_reaches_no_command_is_noted() {
    cat >scenarios.json <<'END'
{"format": 1, "defaults": {"threads": [2, 4], "trials": 1}, "scenarios": [
  {"name": "typo", "command": "true {thread}"}, {"name": "word", "command": "true -t{threads}"},
  {"name": "prefix", "command": "N={threads} true"},
  {"name": "env", "command": "true", "env": {"N": "{threads}"}}]}
END
    jostle 0 run
    holds '[.cells[] | select(any(.notes[]; test("had no effect"))).scenario] == ["typo", "typo"]'
}
