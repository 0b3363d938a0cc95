// Ablations fold under their system. The address lists the systems that are open.
const folds = all("button.fold");
const openFolds = (state) => new Set(state.open?.split(" "));

for (const button of folds) {
  button.addEventListener("click", () => {
    const open = openFolds(address.read());
    if (!open.delete(button.value)) open.add(button.value);
    address.go({ open: [...open].join(" ") });
  });
}

address.watch((state) => {
  for (const button of folds) {
    const isOpen = openFolds(state).has(button.value);
    button.setAttribute("aria-expanded", isOpen);
    let row = button.closest("tr");
    while ((row = row.nextElementSibling)?.classList.contains("under")) row.hidden = !isOpen;
  }
});

