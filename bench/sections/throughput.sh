# shellcheck shell=bash disable=SC2154 # bench/run sets the options
# Undisturbed trials a second, two at a time.

throughput_seconds=5 # golang-stress reports its count at this interval

trial_rates() {
    hunt --perturb none --jobs 2 --time "$throughput_seconds" -- "$@" | jq -c '
        if .verdict == "pass" then {jostle: (.trials / .wall)}
        else error("a correct program got the verdict \(.verdict)") end'
    if $peers; then
        loop 2 $((throughput_seconds * 1000 + 500)) 10000 "$@" | jq -c '{loop: .rate}'
    fi
}

bare_fork_rate() {
    {
        "$build/bench/tools/fork_loop" "$throughput_seconds" &
        "$build/bench/tools/fork_loop" "$throughput_seconds"
        wait $!
    } | jq -cs "{bare: (add / $throughput_seconds)}"
}

measure_throughput() {
    progress "tiny C program"
    {
        trial_rates "$build/bench/tools/tiny"
        bare_fork_rate
    } | row "throughput/tiny C program"

    progress "Python with NumPy"
    if /usr/bin/python3 -c 'import numpy' 2>/dev/null; then
        OPENBLAS_NUM_THREADS=1 trial_rates /usr/bin/python3 "$bench/tools/numpy_test.py"
    else
        skipped "python3-numpy is not installed"
    fi | row "throughput/Python with NumPy"
}
