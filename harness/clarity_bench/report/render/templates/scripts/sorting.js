// A click on a heading sorts its table. Empty cells stay last, a row of the class "under" stays
// under the row before it, and the table's foot stays where it is.
function compareCells(a, b, sign) {
  const [x, y] = [a, b].map((cell) => cell.dataset.value ?? cell.textContent.trim());
  if (!x || !y) return !x - !y;
  const gap = x - y;
  return sign * (Number.isNaN(gap) ? x.localeCompare(y, "en", { numeric: true }) : gap);
}

function makeSortable(table, key) {
  const headings = all("th[data-first]", table);
  const groups = [];
  for (const row of table.tBodies[0].rows) {
    if (row.classList.contains("under")) groups.at(-1).push(row);
    else groups.push([row]);
  }
  for (const heading of headings) {
    heading.addEventListener("click", () => {
      const reverse = { ascending: "descending", descending: "ascending" };
      const order = reverse[heading.getAttribute("aria-sort")] ?? heading.dataset.first;
      address.go({ [key]: `${heading.cellIndex}-${order}` });
    });
  }
  let drawn;
  address.watch((state) => {
    if (state[key] === drawn) return;
    drawn = state[key];
    const [, column, order] = drawn?.match(/^(\d+)-(ascending|descending)$/) ?? [];
    const chosen = headings.find((heading) => heading.cellIndex === Number(column));
    for (const heading of headings) heading.removeAttribute("aria-sort");
    chosen?.setAttribute("aria-sort", order);
    const sign = order === "ascending" ? 1 : -1;
    const compare = ([a], [b]) => (chosen ? compareCells(a.cells[column], b.cells[column], sign) : 0);
    table.tBodies[0].append(...[...groups].sort(compare).flat());
  });
}

all("table")
  .filter((table) => table.querySelector("th[data-first]"))
  .forEach((table, place) => makeSortable(table, `sort${place + 1}`));

