# shellcheck shell=bash
# The bundled models, and the real suite as it behaves with nothing installed.

MODELS=$BUILD/lib/jostle/scenarios

# variants FILTER: the bundled file with only the variants of which the filter is true.
variants() {
    jq ".scenarios[].variants |= with_entries(select(.value | $1))" "$ROOT/scenarios.json"
}

test_every_bug_is_reproduced_with_its_diagnosis() {
    variants 'has("expect")' >buggy.json
    holds 'all(.scenarios[].variants[].expect; .diagnosis or .kind == "leak")' buggy.json
    jostle 0 run buggy.json
    holds 'all(.cells[]; .verdict == "reproduced" or .verdict == "skip")'
    holds 'all(.cells[] | select(.verdict == "skip"); .scenario == "getenv-setenv" or .placement != "free")'
}

test_every_fix_passes() {
    variants 'has("expect") | not' >fixed.json
    jostle 0 run fixed.json --time 200ms
    holds 'all(.cells[]; .verdict == "pass" or (.verdict == "skip" and .placement != "free"))'
}

test_exactly_one_getenv_probe_holds() {
    local wanted=0
    if "$MODELS/getenv" libc-frees; then wanted=1; fi
    exits "$wanted" "$MODELS/getenv" libc-keeps
}

test_real_software_that_is_missing_is_skipped_with_the_cure() {
    cp "$ROOT/real/more.json" .
    jostle 125 run more.json
    holds 'all(.cells[]; .verdict == "skip" and (.reason | test("make real-fetch COMPONENTS=")))'
}

test_real_suite_requires_only_components_that_exist() {
    exits 1 "$ROOT/real/install" folder no-such-thing
    [[ ! -e folder ]] || die "a refused install made its folder"
    jq -r '.. | .file? // empty | ltrimstr("installed/")' "$ROOT"/real/*.json | sort -u >required
    sed 's/.*there are: //' stderr | tr ' ' '\n' | sort | diff - required
}
