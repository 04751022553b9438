# shellcheck shell=bash disable=SC2154 # bench/run sets the options
# What code that is loaded but never runs adds to the wait for the first perturbed trial.

# Links the tiny test to ten copies of a library with 10 MB of code.
build_heavy_program() {
    local copy
    "${CC:-cc}" -shared "$bench/tools/ballast.S" -o "$scratch/ballast0.so"
    for copy in {1..9}; do
        cp "$scratch/ballast0.so" "$scratch/ballast$copy.so"
    done
    "${CC:-cc}" -O2 -g -pthread "$bench/tools/tiny.c" -Wl,--no-as-needed "$scratch"/ballast?.so \
        -o "$scratch/heavy"
}

# The whole of the shortest hunt that pauses a thread, which bounds the wait from above.
first_perturbed() {
    local seed trials cell
    for ((seed = 1; seed <= seeds; seed++)); do
        for trials in 1 2 3 4 6 8 12 16 24 32 64; do
            cell=$(hunt --no-shrink --seed "$seed" --trials "$trials" -- "$1")
            [[ $(jq '.perturbed > 0' <<<"$cell") == false ]] || break
        done
        jq -c '{found: (.perturbed > 0), seconds: .wall, trials}' <<<"$cell"
    done | jq -cs '{jostle: .}'
}

measure_size() {
    progress "no libraries"
    first_perturbed "$build/bench/tools/tiny" | row "size/tiny C program"

    progress "100 MB of libraries"
    if [[ $(uname -m) == x86_64 ]]; then
        build_heavy_program
        first_perturbed "$scratch/heavy"
    else
        skipped "the generated libraries are x86-64 code"
    fi | row "size/the same, with 100 MB of code loaded"
}
