# shellcheck shell=bash
# The benchmark's arithmetic, on made-up measurements, and the headers of its programs.

# table SECTION: renders the rows on standard input into ./stdout.
table() {
    exits 0 jq -rs -L "$ROOT/bench/lib" -f "$ROOT/bench/sections/$1.jq"
}

test_a_loop_that_never_fails_gives_a_lower_bound() {
    jq -n 'def hit($seconds): {found: true, $seconds, trials: ($seconds * 100)};
        def miss: {found: false, seconds: 15, trials: 900, rate: 100};
        {group: "tuning", jostle: [hit(0.3), miss, hit(0.1)], calls: [miss]}
        | . + {name: "rare", loop: [{parallel: 1, samples: [miss]}]},
          . + {name: "common", loop: [{parallel: 1, samples: [miss]},
                                      {parallel: 2, samples: [hit(0.6), miss]}]}' | table search
    shows stdout '^\| rare \| 2/3 \| 0.3 \| 30 \| > 15 \| > 1500 \| 1 \| > 50x '
    shows stdout '^\| common \| 2/3 \| 0.3 \| 30 \| 0.6 \| 60 \| 2 \| 2x '
    shows stdout 'which found 1 of 2: more than 10x sooner'
}

test_a_miss_by_jostle_is_not_counted_as_a_find() {
    jq -n '{group: "held-out", name: "hard", jostle: [{found: false, seconds: 10, trials: 7}]}' |
        table search
    shows stdout '^\| hard \| 0/1 \| > 10 \| > 7 \|$'
    shows stdout 'Found 0 of 1'
}

test_a_race_counts_if_most_hunts_name_it_in_time() {
    jq -n 'def warned($seconds): {warned: true, named: true, $seconds};
        {group: "tuning", tsan: "race"}
        | . + {name: "quick", hunts: [warned(0.1), warned(0.2), warned(3)]},
          . + {name: "late", hunts: [warned(0.1), warned(2), warned(3)], twin: "wrong"},
          . + {name: "crashes", hunts: [{failed: true, failed_at: 0.1, seconds: 2}]}' | table races
    shows stdout 'Named in most hunts: 1 of the 3 '
    shows stdout 'Of the others, 1 fail '
    shows stdout 'Twins with a warning: 1 of 3'
}

test_each_program_has_its_header_and_a_twin() {
    local source key
    for source in "$ROOT"/bench/programs/*/*; do
        for key in bug functions flags; do
            shows "$source" "^( \*|//) $key: [^ ]"
        done
        shows "$source" 'def FIXED|\(fixed\)'
    done
}

test_each_hard_program_marks_its_cause() {
    local source named marked
    for source in "$ROOT"/bench/programs/hard*/*; do
        shows "$source" '^ \* object: [^ ]+$'
        shows "$source" '^ \* lines: \w+( \w+)+$'
        named=$(sed -n 's/^ \* lines: //p' "$source" | tr ' ' '\n' | sort | xargs)
        marked=$(sed -En 's|.*/\* cause: (\w+) \*/$|\1|p' "$source" | sort | xargs)
        [[ $named == "$marked" ]] || die "$source names the lines $named, and marks $marked"
    done
}

test_each_hard_twin_passes_and_leaves_nothing() {
    local source program
    mkdir scratch
    for source in "$ROOT"/bench/programs/hard*/*; do
        program=$BUILD/${source#"$ROOT/"}
        exits 0 env TMPDIR="$PWD/scratch" "${program%.*}.fixed"
        [[ -z $(ls -A scratch) ]] || die "$source left $(ls -A scratch)"
    done
}
