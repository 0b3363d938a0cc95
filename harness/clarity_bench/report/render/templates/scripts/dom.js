// Makes elements. A string always becomes text, never markup.
function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return made;
}

function all(selector, within = document) {
  return [...within.querySelectorAll(selector)];
}

