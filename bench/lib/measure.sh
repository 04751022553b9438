# shellcheck shell=bash disable=SC2154 # bench/run sets the options
# Runs jostle and golang-stress against one clock: wall time from before the command starts.

# Sets `now`, without the cost of a subshell.
read_microseconds() {
    now=${EPOCHREALTIME//[!0-9]/}
}

# run_jostle ARG...: prints result.json with the whole command's `wall` seconds added.
run_jostle() {
    local now start status=0
    rm -rf "$scratch/out"
    read_microseconds
    start=$now
    "$jostle" "$1" --json --out "$scratch/out" "${@:2}" \
        </dev/null >"$scratch/result" 2>"$scratch/errors" || status=$?
    read_microseconds
    [[ $status =~ ^(0|1|125)$ && -s $scratch/result ]] ||
        die "jostle $* ended with status $status: $(<"$scratch/errors")"
    jq -c ".wall = $((now - start)) / 1e6" "$scratch/result"
}

# hunt ARG...: prints the hunt's one cell, with `wall`.
hunt() {
    run_jostle hunt "$@" | jq -c '.cells[0] + {wall}'
}

# hunt_seeds SECONDS ARG...: an array of samples. Stops once the median is sure to be a miss.
hunt_seeds() {
    local seed sample misses=0
    for ((seed = 1; seed <= seeds && misses * 2 <= seeds; seed++)); do
        sample=$(hunt --no-shrink --seed "$seed" --time "$@" | jq -c '{
            found: (.verdict == "fail"), seconds: .wall, trials: (.first_failure_trial // .trials),
            error: (if .verdict == "error" then .reason // "error" else null end)}')
        [[ $sample == *'"found":true'* ]] || misses=$((misses + 1))
        echo "$sample"
    done | jq -cs .
}

# loop PARALLEL BUDGET_MS TIMEOUT_MS COMMAND...: golang-stress until its first failure.
# A hang is dated from the start of its run, so the choice of timeout costs the loop nothing.
# golang-stress counts its runs only every 5 s; `rate` is null if it failed before that.
loop() {
    local parallel=$1 budget_ms=$2 timeout_ms=$3 now start output group line
    local found=false waited_ms=0 rate=null
    read_microseconds
    start=$now
    # timeout leads a process group, which holds every run, hung ones too.
    exec {output}< <(exec timeout "${budget_ms}e-3" golang-stress -p "$parallel" -kill=false \
        -timeout "${timeout_ms}ms" -o "$scratch/failure-" "${@:4}" </dev/null 2>&1)
    group=$!
    while ! $found && read -r -u "$output" line; do
        read_microseconds
        if [[ $line =~ ([0-9]+)\ runs\ so\ far ]]; then
            rate="${BASH_REMATCH[1]} * 1e6 / $((now - start))"
        elif [[ $line == "$scratch/failure-"* ]]; then
            found=true
        elif [[ $line == "process "*" timed out" ]]; then
            found=true waited_ms=$timeout_ms
        fi
    done
    read_microseconds
    kill -KILL -- "-$group" 2>/dev/null || true
    exec {output}<&-
    $found || ((now - start >= budget_ms * 1000)) || die "golang-stress stopped early on ${*:4}"
    jq -nc "{found: $found, seconds: ($((now - start - waited_ms * 1000)) / 1e6), rate: ($rate)}"
}

# loop_samples COMMAND...: for each of -p 1 and -p 2, the samples that half the budget allows.
loop_samples() {
    local now start parallel sample deadline timeout_ms=1000
    read_microseconds
    start=$now
    if (timeout 10 "$@" || exit) </dev/null &>/dev/null; then
        read_microseconds
        timeout_ms=$((timeout_ms + 5 * (now - start) / 1000))
    fi
    for parallel in 1 2; do
        read_microseconds
        deadline=$((now + loop_seconds * 500000))
        for ((sample = 0; sample < seeds && now + 1000 < deadline; sample++)); do
            loop "$parallel" $(((deadline - now) / 1000)) "$timeout_ms" "$@"
            read_microseconds
        done | jq -cs "{parallel: $parallel, samples: .}"
    done | jq -cs .
}

# race SECONDS COMMAND...: jostle and its peers on one command.
race() {
    hunt_seeds "$1" -- "${@:2}" | jq -c '{jostle: .}'
    if $peers; then
        hunt_seeds "$1" --perturb calls -- "${@:2}" | jq -c '{calls: .}'
        loop_samples "${@:2}" | jq -c '{loop: .}'
    fi
}
