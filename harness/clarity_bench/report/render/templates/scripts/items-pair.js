// Two runs set against each other: their scores, the paired test, and where each is right.
const signed = (value) => `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(3)}`;

function runLink(run, task) {
  if (!run.page) return run.name;
  return element("a", { href: `${run.page}#${new URLSearchParams({ task: task.name })}` }, run.name);
}

function tile(title, figure, ...remarks) {
  const lines = remarks.map((remark) => element("div", {}, element("small", { class: "muted" }, remark)));
  return element("div", { class: "card" }, element("div", {}, title), element("div", { class: "figure" }, figure), lines);
}

function scoreTile(letter, { run, macroF1 }, task) {
  const title = [element("b", {}, letter, " "), runLink(run, task)];
  return tile(title, macroF1?.toFixed(3) ?? "no score", `Macro-F1 for ${task.name}`, ...run.caveats);
}

// The test of each two runs is stored once, in either order.
function testTile({ a, b, task }) {
  const forward = task.tests[`${a.run.key} ${b.run.key}`];
  const backward = task.tests[`${b.run.key} ${a.run.key}`];
  if (!forward && !backward) return tile("A − B", "no test", "It needs both runs on the same gold and division.");
  const [low, high, p] = forward ?? [-backward[1], -backward[0], backward[2]];
  return tile(
    element("b", {}, "A − B"),
    signed(a.macroF1 - b.macroF1),
    `95% interval ${signed(low)} to ${signed(high)}; p = ${p.toFixed(4)}`,
    `${p < 0.05 ? "Significant" : "Not significant"} at 0.05, for these single seeds.`,
  );
}

function outcomeLinks({ outcomes, outcome }) {
  const links = [...outcomes].map(([key, { text, test }]) => {
    const count = DATA.ids.filter((_, row) => test(row)).length;
    const href = address.with({ ...NO_FILTERS, outcome: key });
    const current = key === outcome && { "aria-current": "true" };
    return element("a", { class: "button", href, ...current }, element("b", {}, count), ` ${text}`);
  });
  return element("div", { class: "toolbar" }, links);
}

function classTable({ a, b, task }) {
  if (!a.classF1 || !b.classF1) return undefined;
  const rows = task.labels.map((label, n) => {
    const [x, y] = [a.classF1[n], b.classF1[n]];
    return [label, x.toFixed(3), y.toFixed(3), signed(x - y)];
  });
  return framedTable("F1 of each class", ["F1 of the class", "A", "B", "A − B"], rows);
}

function settingsTable({ a, b }) {
  const theirs = new Map(b.run.settings);
  const rows = a.run.settings
    .filter(([name, value]) => theirs.has(name) && theirs.get(name) !== value)
    .map(([name, value]) => [name, ...[value, theirs.get(name)].map((each) => element("td", { align: "right" }, each))]);
  return rows.length > 0 && framedTable("Settings that differ", ["Setting that differs", "A", "B"], rows);
}

// The site's Items and Compare are one page, so its menu and heading follow the view.
const [itemsLink, compareLink] = all('.masthead a[href^="items-"]');
if (compareLink) {
  watchView((view) => {
    const [current, other] = view.b ? [compareLink, itemsLink] : [itemsLink, compareLink];
    current.setAttribute("aria-current", "page");
    other.removeAttribute("aria-current");
    document.querySelector("h1").textContent = current.textContent;
  });
}

watchView((view) => {
  const pair = document.getElementById("pair");
  const wasOpen = pair.querySelector("details")?.open;
  if (!view.b) return pair.replaceChildren();
  if (!view.task.tests) return pair.replaceChildren(outcomeLinks(view)); // the page has its own tests
  const tiles = [scoreTile("A", view.a, view.task), scoreTile("B", view.b, view.task), testTile(view)];
  const tables = element("div", { class: "columns" }, classTable(view), settingsTable(view));
  const details = element("details", {}, element("summary", {}, "Classes and settings"), tables);
  Object.assign(details, { open: wasOpen, hidden: !tables.children.length });
  pair.replaceChildren(element("div", { class: "cards" }, tiles), details, outcomeLinks(view));
});

