// What the address means for the items: which runs and task, which filters, and so which rows.
const DATA = JSON.parse(document.getElementById("data").textContent);
const INVALID = "(invalid)";
const NO_FILTERS = { outcome: "", gold: "", predicted: "", slice: "", search: "", shown: "" };

// One run's predictions for one task, or undefined if it makes none.
function predictionsOf(run, task) {
  const own = run?.tasks[DATA.tasks.indexOf(task)];
  if (!own) return undefined;
  const classes = task.labels.length;
  const probability = (row, label) =>
    own.thousandths && label >= 0 ? own.thousandths[row * classes + label] / 1000 : undefined;
  return {
    ...own,
    run,
    probability,
    hasGold: Boolean(own.countedUnder),
    label: (row) => task.labels[own.labels[row]] ?? INVALID,
    gold: (row) => task.labels[own.countedUnder[row]],
    confidence: (row) => probability(row, own.labels[row]),
    isRight: (row) => own.countedUnder?.[row] === own.labels[row],
  };
}

// The choices under "Show", each with its text and its test of a row.
function outcomesOf(a, b) {
  const outcomes = new Map();
  const add = (key, text, test) => outcomes.set(key, { text, test });
  if (b) add("differ", "differences", (row) => a.labels[row] !== b.labels[row]);
  add("all", "all items", () => true);
  if (a.hasGold && b?.hasGold) {
    add("only-a", "only A is right", (row) => a.isRight(row) && !b.isRight(row));
    add("only-b", "only B is right", (row) => !a.isRight(row) && b.isRight(row));
    add("both", "both are right", (row) => a.isRight(row) && b.isRight(row));
    add("neither", "neither is right", (row) => !a.isRight(row) && !b.isRight(row));
  } else if (a.hasGold) {
    add("errors", "errors", (row) => !a.isRight(row));
    add("right", "right ones", a.isRight);
  }
  return outcomes;
}

// A value that isn't among the choices gives way to the default, in the list and its form alike.
function resolve(state) {
  state = { ...DATA.opening, ...state };
  const task = DATA.tasks.find(({ name }) => name === state.task) ?? DATA.tasks[0];
  const runs = DATA.runs.filter((each) => predictionsOf(each, task));
  const run = runs.find(({ key }) => key === state.run) ?? runs[0];
  const rivals = runs.filter((other) => other !== run);
  const a = predictionsOf(run, task);
  const b = predictionsOf(rivals.find(({ key }) => key === state.against), task);
  const outcomes = outcomesOf(a, b);
  const slices = [...task.slices, ...a.slices];
  const search = state.search ?? "";
  return {
    a, b, task, runs, rivals, outcomes, slices, search,
    outcome: outcomes.has(state.outcome) ? state.outcome : [...outcomes.keys()][0],
    gold: a.hasGold && task.labels.includes(state.gold) ? state.gold : "",
    predicted: [...task.labels, INVALID].includes(state.predicted) ? state.predicted : "",
    slice: slices.find(({ name }) => name === state.slice),
    finder: searchFor(search),
  };
}

// The question, the answer and the journalist's whole turn.
const textsOf = (row) => DATA.texts?.items[row].map((place) => DATA.texts.distinct[place]) ?? [];

// An item whose id was searched for, whatever the filters. Then errors, the most confident first.
function rowsOf({ a, outcomes, outcome, gold, predicted, slice, search, finder }) {
  const hits = []; // items share their texts, so each is searched once
  const isHit = (place) => (hits[place] ??= finder.matches(DATA.texts.distinct[place]));
  const hasText = (row) => DATA.texts?.items[row].slice(0, 2).some(isHit);
  const { test } = outcomes.get(outcome);
  const named = DATA.ids.indexOf(search.trim().replace(/^(item\s*|#)/i, ""));
  const rows = (slice?.rows ?? [...DATA.ids.keys()]).filter(
    (row) =>
      row !== named &&
      test(row) &&
      (!gold || a.gold(row) === gold) &&
      (!predicted || a.label(row) === predicted) &&
      (!search.trim() || hasText(row)),
  );
  const order = new Float32Array(DATA.ids.length);
  for (const row of rows) order[row] = 2 * a.isRight(row) - (a.confidence(row) ?? 0);
  rows.sort((x, y) => order[x] - order[y]);
  return named < 0 ? rows : [named, ...rows];
}

// Calls `draw` with the view, its rows and the state, now and after each change of address.
// Opening an item or sorting a table keeps the same view, so its parts need not be drawn again.
const watchItems = (() => {
  const keys = ["run", "against", "task", ...Object.keys(NO_FILTERS)];
  let last = {};
  return (draw) =>
    address.watch((state) => {
      const signature = JSON.stringify(keys.map((key) => state[key]));
      if (signature !== last.signature) {
        const view = resolve(state);
        last = { signature, view: { ...view, rows: rowsOf(view) } };
      }
      draw(last.view, state);
    });
})();

function watchView(draw) {
  let drawn;
  watchItems((view, state) => view === drawn || draw((drawn = view), state));
}

function labelBadge(predictions, row) {
  const isRight = predictions.isRight(row);
  const [kind, mark] = !predictions.hasGold ? ["", ""] : isRight ? ["right", "✓ "] : ["wrong", "✗ "];
  return element("span", { class: `badge ${kind}` }, mark, predictions.label(row));
}

const labelNames = (task, labels) => labels.filter((n) => n >= 0).map((n) => task.labels[n]);

