// Makes elements. A string always becomes text, never markup.
function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return made;
}

function all(selector, within = document) {
  return [...within.querySelectorAll(selector)];
}

// A table in a frame that scrolls. Each row starts with its heading, and a cell may be ready-made.
function framedTable(label, headings, rows) {
  const cell = (value) => (value instanceof HTMLTableCellElement ? value : element("td", { class: "number" }, value));
  const head = headings.map((text, n) => element("th", { scope: "col", class: n ? "number" : "" }, text));
  const body = rows.map(([name, ...cells]) =>
    element("tr", {}, element("th", { scope: "row" }, name), cells.map(cell)),
  );
  const table = element("table", {}, element("thead", {}, element("tr", {}, head)), element("tbody", {}, body));
  return element("div", { class: "frame", role: "group", "aria-label": label, tabindex: 0 }, table);
}

