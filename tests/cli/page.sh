# shellcheck shell=bash disable=SC2016 # jq has variables of its own
# report.html in a real browser.

# shellcheck source=tests/stored.sh
. "$ROOT/tests/stored.sh"

# browse FILE[#ANCHOR]: leaves the document in ./stdout, as it is once its scripts have run.
browse() {
    need chromium
    local flags=(--headless --disable-gpu --disable-quic --no-first-run --disable-sync
        --disable-background-networking --disable-component-update --user-data-dir=profile)
    ((EUID)) || flags+=(--no-sandbox)
    exits 0 chromium "${flags[@]}" --dump-dom "file://$PWD/$1"
}

# drive: runs the script on standard input in out/report.html. Each look() adds to ./seen.json the
# count that the page gives, how many rows are laid out, and the first three of their names.
drive() {
    local steps
    steps=$(cat)
    cat out/report.html - >driven.html <<END
<script>{
const seen = [], find = (selector) => document.querySelector(selector);
const set = (selector, value, event) => {
    find(selector).value = value;
    find(selector).dispatchEvent(new Event(event));
};
const type = (words) => set("input", words, "input"), choose = (name) => set("select", name, "change");
const press = (label) => [...document.querySelectorAll("button, a")].find((it) => it.textContent === label).click();
const look = () => {
    const names = [...document.querySelectorAll("#rows summary > span")].filter((it) => it.offsetHeight);
    seen.push([find("output").value, names.length, ...names.slice(0, 3).map((it) => it.textContent.slice(10))].join("|"));
};
$steps
document.body.textContent = "\nSEEN " + JSON.stringify(seen) + "\n";
}</script>
END
    browse driven.html
    sed -n 's/^SEEN //p' stdout >seen.json
    [[ -s seen.json ]] || die "the script did not run to its end"
}

test_a_link_opens_its_cell_and_markup_is_shown_as_text() {
    variant in '(.cells[4] | .scenario, .findings[0].summary, .findings[0].stack[0].function)
        = "<img src=x>"'
    jostle 1 report in
    browse 'out/report.html#cell-4'
    shows stdout '<details id="cell-4" open'
    shows stdout '<details id="cell-1">'
    shows stdout '&lt;img src=x'
    lacks stdout '<img|<link|src="|url\('
}

test_thousands_of_cells_are_filtered_and_sorted() {
    suite_of 5000 in
    jostle 1 report in
    drive <<'END'
look();
press("Show more"); look();
type("CASE.499"); look();
choose("pass"); type("more time is likely"); look();
type("no such test"); look();
press("and 30 more"); look();
press("100 tests"); look();
type(""); choose(""); press("Trials"); look();
press("Name"); look();
press("Name"); look();
press("Conflicts tried"); look();
press("Case.1907"); look();
END
    diff - <(jq -r '.[]' seen.json) <<'END'
5,000 of 5,000|200|7|107|207
5,000 of 5,000|400|7|107|207
11 of 5,000|11|499|4990|4991
200 of 5,000|200|96|97|98
0 of 5,000|0
50 of 5,000|50|7|107|207
100 of 5,000|100|8|9|108
5,000 of 5,000|200|4999|4998|4997
5,000 of 5,000|200|0|1|2
5,000 of 5,000|200|4999|4998|4997
5,000 of 5,000|200|4999|4899|4799
5,000 of 5,000|201|1907|4999|4899
END
}
