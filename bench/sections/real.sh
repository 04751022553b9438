# shellcheck shell=bash disable=SC2154 # bench/run sets the options
# The race of the search section, on the variants in real/more.json that should fail.

# buggy_variants FILE: the name and merged settings of each, a line apiece.
buggy_variants() {
    jq -c '(.defaults // {}) as $defaults | .scenarios[] | ($defaults * .) as $scenario
        | (.variants // {"": {}} | to_entries[]) as {key: $variant, value: $overrides}
        | $scenario * $overrides + {$variant}
        | select((.expect // "pass") != "pass")' "$1"
}

# race_variant FILE SETTINGS. One trial of `jostle run` does the build step, checks the
# requirements and gives the command; only the environment and the folder are read from the file.
race_variant() (
    local cell command variables
    cell=$(run_jostle run "$1" --only "$(jq -r .name <<<"$2")" --trials 1 --perturb none \
        --no-shrink | jq -c --argjson settings "$2" '
        first(.cells[] | select((.variant // "") == $settings.variant)) as $cell
        | def filled: tostring | gsub("{threads}"; "\($cell.threads)")
                               | gsub("{variant}"; $settings.variant);
        $cell + {directory: ($settings.directory // "." | filled),
                 env: ($settings.env // {} | to_entries | map("\(.key)=\(.value | filled)"))}')
    if [[ $(jq -r .verdict <<<"$cell") =~ ^(skip|error)$ ]]; then
        skipped "$(jq -r .reason <<<"$cell")"
        return
    fi
    mapfile -d '' command < <(jq -j '.command[] + "\u0000"' <<<"$cell")
    mapfile -d '' variables < <(jq -j '.env[] + "\u0000"' <<<"$cell")
    cd "$(dirname "$1")" && cd "$(jq -r .directory <<<"$cell")" || exit
    ((${#variables[@]} == 0)) || export "${variables[@]}"
    race "$real_seconds" "${command[@]}"
)

measure_real() {
    local file=$real/more.json settings id
    # With nothing installed, the original file gives each row its reason to be skipped.
    [[ -e $file ]] || file=${bench%/*}/real/more.json
    buggy_variants "$file" | while read -r settings; do
        id=real/$(jq -r '[.name, .variant | select(. != "")] | join("/")' <<<"$settings")
        chosen "$id" || continue
        progress "$id"
        race_variant "$file" "$settings" | row "$id"
    done
}
