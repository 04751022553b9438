# shellcheck shell=bash
# The command line: help, mistakes, and the files that must stay in step with it.

subcommands() {
    "$JOSTLE" --help | sed -n 's/^  \([a-z]*\)  .*/\1/p'
}

options_of() {
    "$JOSTLE" "$1" --help | sed -n 's/^  \(--[a-z-]*\) .*/\1/p'
}

# refuses MESSAGE ARG...
refuses() {
    exits 125 "$JOSTLE" "${@:2}"
    shows stderr "$1"
    [[ ! -s stdout && ! -e jostle-out ]] || die "a refusal left output: ${*:2}"
}

test_help_and_version() {
    exits 0 "$JOSTLE" --version
    shows stdout '^jostle [0-9]+\.[0-9]+\.[0-9]+$'
    exits 125 "$JOSTLE"
    shows stderr '^Usage'
    for command in $(subcommands); do
        exits 0 "$JOSTLE" "$command" --help
        shows stdout "^Example: jostle $command"
    done
}

test_mistakes_get_advice() {
    refuses 'did you mean "hunt"' hutn
    refuses 'did you mean --trials' hunt --trails 5 -- true
    refuses 'did you mean --trials' hunt --tri 5 -- true
    refuses 'did you mean --timeout' hunt -timeout 5s -- true
    refuses 'did you mean --trials' hunt -count 5 -- true
    refuses 'did you mean --jobs' hunt -j4 -- true
    refuses 'use jostle hunt' ./flaky_test
    refuses 'not a scenario file; .*jostle hunt' run "$JOSTLE"
    refuses 'a word of its own' hunt -- 'true --flag'
    refuses 'hunt does not take --gdb' hunt --gdb -- true
    refuses '--time needs a value' run --time
    refuses '--time: "soon" is not a duration' run --time soon
    refuses '--jobs: "0"' run --jobs 0
    refuses '--seed: "-1"' run --seed -1
    refuses '--shard: "3/2"' run --shard 3/2
    refuses 'did you mean "packed"' run --placement pakced
    refuses '--failure: .* not a POSIX' run --failure '('
    refuses 'too few arguments' hunt
    refuses 'unexpected "b"' run a b
}

test_missing_things_are_named() {
    touch plain
    refuses 'cannot run no-such-program: not found on PATH' hunt -- no-such-program
    refuses 'cannot run ./plain: Permission denied' hunt -- ./plain
    refuses 'no scenarios.json here' run
    refuses 'nowhere.json' replay nowhere.json
    refuses 'nowhere' hunt --baseline nowhere -- true
    refuses 'plain is not a folder' hunt --out plain -- true
    exits 125 "$JOSTLE" hunt --stdin nowhere -- true
    shows stderr 'cannot read nowhere'
}

test_a_bad_file_is_refused_without_its_escapes() {
    printf '{"format": 1,\n "scenarios": [{"name": "a", "\\u001b[31mx": 1}]}' >bad.json
    refuses '^jostle: bad.json:2:30: scenarios\[0\]\..*unknown key' run bad.json
    lacks stderr $'\e'
    truncate -s 65M big.json
    refuses 'limit of 64 MB' run big.json
}

test_init_writes_a_working_file_once() {
    exits 0 "$JOSTLE" init -- MODE='a "b"' echo '{threads}'
    jostle 0 run --trials 1
    holds '[.cells[] | .command] == [["echo", "2"], ["echo", "8"]]'
    exits 125 "$JOSTLE" init -- true
    holds '.scenarios[0].env.MODE == "a \"b\""' scenarios.json
    shows scenarios.json '^ {6}"threads": \[2, 8\],$'
}

test_doctor_follows_the_affinity() {
    local cpu
    cpu=$(sed -n 's/^Cpus_allowed_list:\s*\([0-9]*\).*/\1/p' /proc/self/status)
    exits 0 taskset -c "$cpu" "$JOSTLE" doctor
    shows stdout "yes single +threads go to CPU $cpu\$"
    shows stdout 'no  spread +spread needs two CPUs'
}

test_the_manuals_list_every_command_and_option() {
    local all
    all=$(for command in $(subcommands); do options_of "$command"; done | sort -u)
    diff <(echo "$all") <(sed -n 's/\\-/-/g; s/^\.BI\? "\?\(--[a-z-]*\).*/\1/p' \
        "$ROOT/share/jostle.1" | sort -u)
    diff <(echo "$all") <(sed -n 's/^| .\(--[a-z-]*\).*/\1/p' "$ROOT/docs/commands.md" | sort -u)
    for command in $(subcommands); do
        shows "$ROOT/share/jostle.1" "^\.BI? \"?$command"
        shows "$ROOT/docs/commands.md" "^\| .jostle $command"
    done
}

test_completion_offers_commands_options_and_values() {
    # shellcheck source=/dev/null
    . "$ROOT/share/jostle.bash"
    completes() {
        # shellcheck disable=SC2034 # read by the completion
        local COMP_WORDS=("$JOSTLE" "${@:2}") COMP_CWORD=$(($# - 1)) COMPREPLY=()
        _jostle
        [[ ${COMPREPLY[*]} == "$1" ]] || die "${*:2} completes to: ${COMPREPLY[*]}"
    }
    completes hunt hu
    completes "$(options_of replay | xargs)" replay --
    completes 'spread single' run --placement s
    completes '' hunt -- ls --
}
