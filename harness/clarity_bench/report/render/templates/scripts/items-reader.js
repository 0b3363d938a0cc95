// One item in full: its text, each annotator's label, and every run's label and probabilities.
const reader = document.getElementById("reader");

const titled = (title, ...content) => [element("h3", {}, title), content];

function readerHeader({ rows }, row) {
  const place = rows.indexOf(row);
  const button = (text, item, replace) => {
    const made = element("button", { type: "button", class: "button", name: text }, text);
    made.disabled = item === undefined;
    made.addEventListener("click", () => address.go({ item }, { replace }));
    return made;
  };
  const step = (text, by) => button(text, place < 0 ? undefined : DATA.ids[rows[place + by]], true);
  const title = element("h2", { id: "reader-title" }, `Item ${DATA.ids[row]}`);
  return element("header", {}, title, step("Previous", -1), step("Next", 1), button("Close", ""));
}

function wholeText({ finder }, row) {
  const [question, answer, turn] = textsOf(row);
  if (question === undefined) return undefined;
  const text = (value, kind = "") => element("p", { class: `text ${kind}` }, finder.highlight(value));
  const about = DATA.about.filter(([, cells]) => cells[row]).map(([name, cells]) => `${name}: ${cells[row]}`);
  return [
    titled("Question", text(question, "question")),
    turn && turn !== question && titled("The journalist's whole turn", text(turn, "muted")),
    titled("Answer", text(answer, "answer")),
    about.length > 0 && element("p", { class: "notes" }, about.join(" · ")),
  ];
}

function goldTable(row) {
  const tasks = DATA.tasks.filter((task) => task.gold);
  if (!tasks.length) return undefined;
  const count = Math.max(...tasks.map((task) => task.annotators?.[row].length ?? 0));
  const annotators = Array.from({ length: count }, (_, n) => [
    `Annotator ${n + 1}`,
    ...tasks.map((task) => task.labels[task.annotators?.[row][n]]),
  ]);
  const accepted = tasks.map((task) => element("b", {}, [...new Set(labelNames(task, task.gold[row]))].join(", ")));
  const headings = ["Given by", ...tasks.map(({ name }) => name)];
  return titled("Gold", framedTable("Gold", headings, [...annotators, ["Counts as right", ...accepted]]));
}

function runsTable({ a, b, task }, row) {
  const shown = [a.run, b?.run, ...DATA.runs];
  const runs = [...new Set(shown)].map((run) => predictionsOf(run, task)).filter(Boolean);
  const share = (value) => element("td", { class: "number share", style: `--share: ${value ?? 0}` }, value?.toFixed(2));
  const rows = runs.map((own) => [
    element(own.run === a.run || own.run === b?.run ? "b" : "span", { class: "long" }, runLink(own.run, task)),
    labelBadge(own, row),
    ...task.labels.map((_, label) => share(own.probability(row, label))),
  ]);
  const title = `Each run's label and probabilities for ${task.name}`;
  return titled(title, framedTable(title, ["Run", "Label", ...task.labels], rows));
}

watchItems((view, state) => {
  const row = DATA.ids.indexOf(state.item);
  if (row < 0) return reader.close();
  const focused = reader.contains(document.activeElement) && document.activeElement.name;
  const parts = [readerHeader(view, row), verdict(view, row), wholeText(view, row), goldTable(row), runsTable(view, row)];
  reader.replaceChildren(element("div", {}, parts));
  if (!reader.open) reader.showModal();
  reader.scrollTop = 0;
  const buttons = all("button:enabled", reader);
  (buttons.find(({ name }) => name === focused) ?? buttons.at(-1)).focus();
});

// Escape, or a click beside it, closes it by way of the address too.
reader.addEventListener("cancel", () => address.go({ item: "" }));
reader.addEventListener("click", ({ target, clientX, clientY }) => {
  const { left, right, top, bottom } = reader.getBoundingClientRect();
  const isInside = left <= clientX && clientX <= right && top <= clientY && clientY <= bottom;
  if (target === reader && !isInside) address.go({ item: "" });
});

