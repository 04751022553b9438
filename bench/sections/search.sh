# shellcheck shell=bash disable=SC2154 # bench/run sets the options
# Time and trials to the first failure of each small program.

race_small() {
    race "$hunt_seconds" "$1"
}

measure_search() {
    each_program race_small
}
