// A view's state lives in the address alone, as #key=value&key=value. Controls write it, and
// views are drawn from it, so a link, a reload and the Back button all give the same view.
const address = {
  read: () => Object.fromEntries(new URLSearchParams(location.hash.slice(1))),

  // The present address with some changes. An empty value removes its key.
  with(changes) {
    const pairs = Object.entries({ ...address.read(), ...changes }).filter(([, value]) => value);
    return `#${new URLSearchParams(pairs)}`;
  },

  // `replace` adds no step to the history, as suits each letter that is typed.
  go(changes, { replace = false } = {}) {
    history[replace ? "replaceState" : "pushState"](null, "", address.with(changes));
    dispatchEvent(new Event("hashchange"));
  },

  // Draws now, and after each change.
  watch(draw) {
    addEventListener("hashchange", () => draw(address.read()));
    draw(address.read());
  },
};

// A link to a place on the page scrolls there, and leaves the state as it is.
for (const link of all('a[href^="#"]')) {
  const place = document.getElementById(link.getAttribute("href").slice(1));
  if (!place) continue;
  link.addEventListener("click", (event) => {
    event.preventDefault();
    place.tabIndex = -1;
    place.focus({ preventScroll: true });
    place.scrollIntoView();
  });
}

