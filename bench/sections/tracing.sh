# shellcheck shell=bash disable=SC2154 # bench/run sets the options
# What a trace of every site costs on real software, beside Helgrind.

tracing_size=30

helgrind_seconds() {
    local now start
    read_microseconds
    start=$now
    timeout 600 "$bench/tracing/work" "$1" "$tracing_size" valgrind -q --tool=helgrind &>/dev/null
    read_microseconds
    jq -nc "{helgrind: ($((now - start)) / 1e6)}"
}

measure_tracing() {
    local work seed
    export ONE_THREAD=$build/bench/one_thread.so
    for work in xz sqlite3 python; do
        chosen "tracing/$work" || continue
        progress "$work"
        {
            for ((seed = 1; seed <= seeds; seed++)); do
                "$build/bin/trace-all" "$bench/tracing/work" "$work" "$tracing_size"
            done | jq -cs '{runs: .}'
            ! $peers || helgrind_seconds "$work"
        } | row "tracing/$work"
    done
}
