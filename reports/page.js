// A link in the matrix opens its cell, also when it is followed again or comes with the address.
function reveal(hash) {
    const cell = document.getElementById(hash.slice(1));
    if (cell) cell.open = true;
}
addEventListener("click", (event) => reveal(event.target.closest("td a")?.hash ?? ""));
reveal(location.hash);
