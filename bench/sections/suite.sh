# shellcheck shell=bash disable=SC2154 # bench/run sets the options
# Whole GoogleTest programs. A fifth of the tests are threaded: ten are small programs of the
# benchmark, held-out ones first, and the others are the fixed twins of all that are in plain C.

PLANTED_BUGS=10

# Compiles each program and its twin into a function of that name, and lists the names.
compile_cases() {
    local source name flags
    for source in "$bench"/programs/{held-out,tuning}/*.c; do
        name=$(basename "$source" .c)
        read -ra flags <<<"$(header flags)"
        [[ ${flags[*]} != *openmp* ]] || continue
        "${CC:-cc}" -c -g -pthread -D_GNU_SOURCE "${flags[@]}" -Dmain="$name" "$source" \
            -o "$scratch/$name.o"
        "${CC:-cc}" -c -g -pthread -D_GNU_SOURCE "${flags[@]}" -DFIXED -Dmain="${name}_fixed" \
            "$source" -o "$scratch/${name}_fixed.o"
        objcopy --keep-global-symbol="$name" "$scratch/$name.o"
        objcopy --keep-global-symbol="${name}_fixed" "$scratch/${name}_fixed.o"
        echo "$name"
    done
}

# suite_source TESTS NAME...
suite_source() {
    local tests=$1 names=("${@:2}") i name
    echo '#include <gtest/gtest.h>'
    for name in "${names[@]}"; do
        echo "extern \"C\" void $name(), ${name}_fixed();"
    done
    for ((i = 0; i < tests; i++)); do
        printf 'TEST(Group%d, ' $((i / 20))
        if ((i % (tests / PLANTED_BUGS) == 0)); then
            name=${names[i / (tests / PLANTED_BUGS)]}
            echo "Bug_$name) { $name(); }"
        elif ((i % 5 == 0)); then
            name=${names[i / 5 % ${#names[@]}]}_fixed
            echo "Threaded${i}_$name) { $name(); }"
        else
            echo "Plain$i) { ASSERT_TRUE(std::to_string($i).size() > 0); }"
        fi
    done
}

# sweep PROGRAM SECONDS SEED. The driver's CPU time and memory are its last samples before it ends.
sweep() {
    local pid ticks=0 peak=0 fields now start
    rm -rf "$scratch/out"
    read_microseconds
    start=$now
    "$jostle" suite --suite-time "$2" --seed "$3" --out "$scratch/out" -- "$1" &>/dev/null &
    pid=$!
    while read -ra fields <"/proc/$pid/stat" && [[ ${fields[2]} != Z ]]; do
        ticks=$((fields[13] + fields[14]))
        peak=$(awk -v peak="$peak" '/^VmHWM/ {peak = $2} END {print peak}' "/proc/$pid/status" ||
            echo "$peak")
        sleep 0.1
    done 2>/dev/null
    wait "$pid" || true
    read_microseconds
    jq -c --argjson own "$ticks" --argjson peak "$peak" --argjson wall $((now - start)) \
        --argjson cpus "$(nproc)" '
        def count(condition): [.cells[] | select(condition)] | length;
        def planted: .test | test("Bug_");
        {found: count(planted and .verdict == "fail"),
         ids: ([.cells[].findings[].id] | unique | length),
         explained: count(planted and any(.findings[]; .diagnosis)),
         false_alarms: count((planted | not) and (.verdict == "fail" or .verdict == "error")),
         untested: count(.verdict == "untested"), trials: ([.cells[].trials] | add),
         wall: ($wall / 1e6), own_share: ($own / 100 / ($wall / 1e6) / $cpus),
         megabytes: ($peak / 1024)}' "$scratch/out/result.json"
}

measure_suite() {
    local names tests seconds seed
    mapfile -t names < <(compile_cases)
    for tests in 1000 10000; do
        seconds=$((tests * 60 / 1000))
        chosen "suite/$tests" || continue
        progress "$tests tests"
        suite_source "$tests" "${names[@]}" >"$scratch/suite.cpp"
        "${CXX:-c++}" "$scratch/suite.cpp" "$scratch"/*.o -lgtest -lgtest_main -pthread -lm \
            -o "$scratch/suite"
        for ((seed = 1; seed <= seeds; seed++)); do
            sweep "$scratch/suite" "$seconds" "$seed" | row "suite/$tests tests, seed $seed"
        done
    done
}
