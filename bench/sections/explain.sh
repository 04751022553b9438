# shellcheck shell=bash disable=SC2154 # bench/run sets the options
# How good the report of a full hunt is. A stripped program has no names to give.

hunt_and_explain() {
    local functions=
    [[ " $(header flags) " == *" -s "* ]] || functions=$(header functions)
    hunt --seed 1 --time "$hunt_seconds" -- "$1" | jq -c --arg functions "$functions" '
        (.wall - .seconds) as $shrink_seconds
        | .findings[0]
        | if . == null then {found: false} else
            ([.summary, .cause[]?, (.pauses[]? | .function, .description)]
             | map(strings | scan("~?\\w+"))) as $words
            | {found: true, replay, diagnosis, pauses: (.pauses | length), $shrink_seconds,
               named: (if $functions == "" then null
                       else $functions | split(" ") | any(IN($words[])) end)}
          end'
}

measure_explain() {
    each_program hunt_and_explain
}
