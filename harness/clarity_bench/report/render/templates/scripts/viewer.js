const { texts, tasks } = JSON.parse(document.getElementById("data").textContent);
const form = document.getElementById("filters");
const filters = form.elements;
const PAGE = 50;
let shown = PAGE;

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children); // strings become text, never markup
  return made;
}

function card(item) {
  const [id, question, answer] = texts[item.row];
  const confidence = item.confidence === null ? "" : ` (${item.confidence.toFixed(3)})`;
  const verdict = `Item ${id}. Predicted: ${item.predicted}${confidence}. Gold: ${item.gold.join(", ")}.`;
  return element(
    "article",
    item.right ? "right" : "wrong",
    element("p", "verdict", verdict),
    element("p", "question", question),
    element("p", "answer", answer.trim()),
  );
}

function matches(item) {
  const [, question, answer] = texts[item.row];
  return (
    filters.outcome.value !== (item.right ? "errors" : "right") &&
    (!filters.gold.value || item.gold.includes(filters.gold.value)) &&
    (!filters.predicted.value || item.predicted === filters.predicted.value) &&
    `${question}\n${answer}`.toLowerCase().includes(filters.text.value.toLowerCase())
  );
}

function render() {
  const found = tasks[filters.task.selectedIndex].items.filter(matches);
  document.getElementById("count").textContent = `${found.length} of ${texts.length} items`;
  document.getElementById("items").replaceChildren(...found.slice(0, shown).map(card));
  document.getElementById("more").hidden = found.length <= shown;
}

function listLabels() {
  const { labels } = tasks[filters.task.selectedIndex];
  for (const select of [filters.gold, filters.predicted]) {
    select.replaceChildren(new Option("any", ""), ...labels.map((each) => new Option(each, each)));
  }
}

function refilter(event) {
  if (event.target === filters.task) listLabels();
  shown = PAGE;
  render();
}

filters.task.append(...tasks.map((task) => new Option(task.name)));
filters.text.addEventListener("input", refilter);
for (const select of form.querySelectorAll("select")) select.addEventListener("change", refilter);
form.addEventListener("submit", (event) => event.preventDefault());
document.getElementById("more").addEventListener("click", () => {
  shown += PAGE;
  render();
});
listLabels();
render();
