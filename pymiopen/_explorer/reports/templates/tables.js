// Sorts a table by the column whose heading is clicked, and filters its rows by the words in the box above it.
// A notebook has this script once for each output, so it listens on the document, and only once.
(() => {
  const UNITS = { KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30, TiB: 2 ** 40 };

  function amount(text) {
    const match = text.replaceAll(",", "").match(/([-+]?\d+(?:\.\d+)?(?:e[-+]?\d+)?)(?: (\w+))?/);
    return match ? Number(match[1]) * (UNITS[match[2]] ?? 1) : -Infinity;
  }

  function sortBy(heading) {
    const body = heading.closest("table").tBodies[0];
    const numbers = heading.classList.contains("number");
    const before = heading.getAttribute("aria-sort");
    const descending = before ? before === "ascending" : numbers;
    const text = (row) => row.cells[heading.cellIndex].textContent;
    const compare = numbers
      ? (a, b) => amount(text(a)) - amount(text(b)) || 0
      : (a, b) => text(a).localeCompare(text(b), "en", { numeric: true });
    body.append(...[...body.rows].sort((a, b) => (descending ? compare(b, a) : compare(a, b))));
    for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
  }

  function filterBy(box) {
    const words = box.value.toLowerCase().split(/\s+/);
    for (const row of box.nextElementSibling.querySelector("tbody").rows) {
      const text = [...row.cells].map((cell) => cell.textContent.toLowerCase()).join(" ");
      row.hidden = !words.every((word) => text.includes(word));
    }
  }

  for (const heading of document.querySelectorAll(".pymiopen th")) heading.tabIndex = 0;
  if (window.pymiopenTables) return;
  window.pymiopenTables = true;
  const on = (kind, selector, act) =>
    document.addEventListener(kind, (event) => event.target.matches(selector) && act(event.target, event));
  on("click", ".pymiopen th", sortBy);
  on("keydown", ".pymiopen th", (heading, event) => event.key === "Enter" && sortBy(heading));
  on("input", ".pymiopen .filter", filterBy);
})();
