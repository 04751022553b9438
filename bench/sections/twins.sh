# shellcheck shell=bash disable=SC2154 # bench/run sets the options
# The fixed twins are correct, so any finding is a false alarm.

hunt_twin() {
    hunt --no-shrink --seed 1 --time "$twin_seconds" -- "$1.fixed" |
        jq -c '{verdict, trials, perturbed, why: (.findings[0].summary // .reason)}'
}

measure_twins() {
    each_program hunt_twin
}
