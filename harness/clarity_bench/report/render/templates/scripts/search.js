// A search that overlooks case, accents, spacing, and the shapes of quotation marks and dashes.
const withoutAccents = (text) => text.normalize("NFD").replace(/\p{M}/gu, "");

// For each character, all those that count as the same.
const LIKE = new Map();
for (const group of ["'‘’ʼ`´", '"“”„', "-‐‑–—"]) {
  for (const character of group) LIKE.set(character, group);
}
for (let code = 0xc0; code < 0x250; code++) {
  const accented = String.fromCharCode(code);
  const plain = withoutAccents(accented).toLowerCase();
  if (/^[a-z]$/.test(plain)) LIKE.set(plain, (LIKE.get(plain) ?? plain) + accented);
}

function patternFor(character) {
  const like = LIKE.get(withoutAccents(character).toLowerCase());
  if (like) return `[${like}][\\u0300-\\u036f]*`;
  return character === " " ? "\\s+" : character.replace(/[\\^$.*+?()[\]{}|]/, "\\$&");
}

function searchFor(query) {
  const words = query.normalize("NFC").trim().replace(/\s+/g, " ");
  const pattern = new RegExp(`(${[...words].map(patternFor).join("")})`, "i");
  return {
    // Where the first hit starts, or -1.
    find: (text) => text.search(pattern),
    matches: (text) => pattern.test(text),
    // The text as children for `element`, with each hit marked.
    highlight: (text) =>
      words ? text.split(pattern).map((part, n) => (n % 2 ? element("mark", {}, part) : part)) : text,
  };
}

