// Tabs set their key in the address, and show the elements whose data-KEY has the chosen value.
for (const tabs of all(".tabs[data-key]")) {
  const { key } = tabs.dataset;
  const buttons = all("button", tabs);
  for (const button of buttons) {
    button.addEventListener("click", () => address.go({ [key]: button.value }));
  }
  address.watch((state) => {
    const chosen = buttons.find((button) => button.value === state[key]) ?? buttons[0];
    for (const button of buttons) button.setAttribute("aria-pressed", button === chosen);
    for (const panel of all(`[data-${key}]`)) {
      panel.classList.toggle(`other-${key}`, panel.dataset[key] !== chosen.value);
    }
  });
}

