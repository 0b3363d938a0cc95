// The form shows the address, and writes to it.
const form = document.getElementById("filters");

// `choices` are pairs of a value and its text. A select without a choice to make is hidden.
function offer(name, choices, chosen) {
  const select = form.elements[name];
  select.replaceChildren(...choices.map(([value, text = value]) => new Option(text, value)));
  select.value = chosen;
  select.parentNode.hidden = choices.length < 2;
}

function runChoice(run) {
  const isUnique = DATA.runs.filter(({ name }) => name === run.name).length === 1;
  return [run.key, isUnique ? run.name : `${run.name} (${run.origin})`];
}

watchView((view) => {
  const { a, b, task } = view;
  const any = ["", "any"];
  const labels = task.labels.map((label) => [label]);
  const invalid = a.labels.includes(-1) || view.predicted === INVALID ? [[INVALID]] : [];
  offer("run", view.runs.map(runChoice), a.run.key);
  offer("against", [["none", "no other run"], ...view.rivals.map(runChoice)], b?.run.key ?? "none");
  offer("task", DATA.tasks.map(({ name }) => [name]), task.name);
  offer("outcome", [...view.outcomes].map(([key, { text }]) => [key, text]), view.outcome);
  offer("gold", a.hasGold ? [any, ...labels] : [any], view.gold);
  offer("predicted", [any, ...labels, ...invalid], view.predicted);
  offer("slice", [any, ...view.slices.map(({ name }) => [name])], view.slice?.name ?? "");
  if (form.elements.search.value !== view.search) form.elements.search.value = view.search;

  const filters = [view.gold, view.predicted, view.slice, view.search];
  const clear = document.getElementById("clear");
  clear.hidden = !filters.some(Boolean) && view.outcome === [...view.outcomes.keys()][0];
  clear.href = address.with(NO_FILTERS);
  document.getElementById("rule").hidden = !view.gold;
});

form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", ({ target: { name, value } }) => {
  const isTyping = name === "search" && Boolean(address.read().search);
  address.go({ [name]: value, shown: "" }, { replace: isTyping });
});

// In a single file, the numbers above lead to the list below.
const explorer = document.getElementById("explorer");
for (const link of all('main a[href^="#run="]').filter((link) => !explorer.contains(link))) {
  link.addEventListener("click", () => setTimeout(() => explorer.scrollIntoView()));
}

