// The filters of the report on a user's own file. The page is whole without them.
const [form] = all("form.filters");
const exchanges = all(".exchange").map((card) => ({
  card,
  text: all(".spoken p", card).map((each) => each.textContent).join(" "),
  questions: all(".judged", card),
}));

form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", ({ target }) => {
  address.go({ [target.name]: target.value }, { replace: target.type === "search" });
});

all(".lead a")[0]?.addEventListener("click", () => form.scrollIntoView());

address.watch((state) => {
  for (const field of form.elements) field.value = state[field.name] ?? "";
  const search = searchFor(state.words ?? "");
  const has = (node, key) => !state[key] || node.dataset[key] === state[key];
  let shown = 0;
  for (const { card, text, questions } of exchanges) {
    const fits = has(card, "group") && search.matches(text);
    for (const question of questions) {
      question.hidden = !(fits && has(question, "label") && has(question, "check"));
      shown += !question.hidden;
    }
    card.hidden = questions.every((question) => question.hidden);
  }
  all("#shown")[0].textContent = `Questions shown: ${shown} of ${all(".judged").length}`;
});
