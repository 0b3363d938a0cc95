// The list of the items that pass the filters.
const PAGE = 40;
const EXCERPT = 260;

// The start of an answer, or the part around the first hit.
function excerpt(text, finder) {
  const hit = finder.find(text);
  const start = hit < EXCERPT / 2 ? 0 : text.lastIndexOf(" ", hit - EXCERPT / 3) + 1;
  const end = text.indexOf(" ", Math.max(start + EXCERPT, hit + EXCERPT / 2));
  const part = text.slice(start, end < 0 ? undefined : end);
  return [start > 0 && "… ", finder.highlight(part), end >= 0 && " …"];
}

function verdict({ a, b, task }, row) {
  const line = (name, ...value) => [element("dt", {}, name), element("dd", {}, value)];
  const predicted = (name, own) => line(name, labelBadge(own, row), " ", own.confidence(row)?.toFixed(2));
  const gold = task.gold && [...new Set(labelNames(task, task.gold[row]))].join(", ");
  const lines = b ? [predicted("A", a), predicted("B", b)] : predicted("Predicted", a);
  return element("dl", { class: "verdict" }, lines, gold && line("Gold", gold));
}

function card(view, row) {
  const id = DATA.ids[row];
  const [question = "", answer = ""] = textsOf(row);
  const number = element("span", { class: "muted" }, "#", view.finder.highlight(id), " ");
  const link = element("a", { href: address.with({ item: id }) }, number, view.finder.highlight(question));
  const text = [element("h3", {}, link), element("p", {}, excerpt(answer, view.finder))];
  return element("article", { class: "item card", "data-id": id }, element("div", {}, text), verdict(view, row));
}

const shownCount = (state) => Math.max(PAGE, Number(state.shown) || 0);

watchView((view, state) => {
  const { a, rows } = view;
  const [found, total] = [rows.length, DATA.ids.length].map((count) => count.toLocaleString("en"));
  const order = [a.hasGold && "errors first", a.thousandths && "the most confident first"].filter(Boolean);
  const cards = rows.slice(0, shownCount(state)).map((row) => card(view, row));
  document.getElementById("count").textContent = `${found} of ${total} items`;
  document.getElementById("order").textContent = rows.length && order.length ? `(${order.join(", then ")})` : "";
  document.getElementById("items").replaceChildren(...cards);
  document.getElementById("more").hidden = cards.length === rows.length;
});

document.getElementById("more").addEventListener("click", () => {
  const before = shownCount(address.read());
  address.go({ shown: 2 * before }, { replace: true });
  all(".item a")[before].focus({ preventScroll: true });
});

