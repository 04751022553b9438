// Filters and sorts the cells. Only a page of rows is in the document, which keeps both quick.
const PAGE = 200;
const [list, text, verdict, count, more, columns] =
    ["rows", "text", "verdict", "count", "more", "columns"].map((id) => document.getElementById(id));
const rows = [...list.querySelectorAll("details"), ...list.querySelector("template")?.content.children ?? []]
    .map((element) => ({ element, fields: element.firstChild.children }));
const collator = new Intl.Collator("en", { numeric: true });
const NAME_COLUMN = 1;
let limit = PAGE;

// The row's name and all that it says when open, without the figures of its columns.
function wordsOf(row) {
    row.words ??= [row.fields[NAME_COLUMN], ...[...row.element.children].slice(1)]
        .map((part) => part.textContent).join("\n").toLowerCase();
    return row.words;
}

function show(newLimit = PAGE) {
    const wanted = text.value.trim().toLowerCase();
    const matches = rows.filter((row) => (!verdict.value || row.fields[0].textContent === verdict.value)
        && (!wanted || wordsOf(row).includes(wanted)));
    limit = newLimit;
    list.replaceChildren(...matches.slice(0, limit).map((row) => row.element));
    count.value = `${matches.length.toLocaleString("en")} of ${rows.length.toLocaleString("en")}`;
    more.hidden = matches.length <= limit;
}

// Counts and times start with the largest, coverage with the least. A second click turns the order round.
function sortBy(button) {
    const column = [...columns.children].indexOf(button);
    const order = -button.dataset.order || (column > NAME_COLUMN && !button.dataset.ascending ? -1 : 1);
    for (const other of columns.children) delete other.dataset.order;
    button.dataset.order = order;
    for (const row of rows) {
        const field = row.fields[column];
        row.key = column === NAME_COLUMN ? field.textContent
            : Number(field.getAttribute("data-key") ?? field.textContent.replaceAll(",", ""));
    }
    const compare = column === NAME_COLUMN ? collator.compare : (a, b) => a - b;
    rows.sort((a, b) => order * compare(a.key, b.key));
    show();
}

function filterBy(words = "", wantedVerdict = "") {
    text.value = words;
    verdict.value = wantedVerdict;
    show();
}

// A link opens its cell or finding, also when it is followed again or comes with the address.
function reveal(hash) {
    const id = hash.slice(1), row = rows.find((row) => row.element.id === id);
    if (row && row.element.parentNode !== list) list.prepend(row.element);
    const target = document.getElementById(id);
    if (target?.tagName !== "DETAILS") return;
    target.open = true;
    target.scrollIntoView();
}

text.addEventListener("input", () => show());
verdict.addEventListener("change", () => show());
more.addEventListener("click", () => show(limit * 2));
addEventListener("hashchange", () => reveal(location.hash));
addEventListener("click", ({ target }) => {
    const link = target.closest("a[href^='#']");
    if (target.parentElement === columns) sortBy(target);
    else if (link?.dataset.filter !== undefined) filterBy(link.dataset.filter, link.dataset.verdict);
    else if (link) reveal(link.hash);
});
show();
reveal(location.hash);
