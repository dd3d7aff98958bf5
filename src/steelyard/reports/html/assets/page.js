// The frame of every page. The scripts are joined into one module, in the order that page.py gives.

const byId = (id) => document.getElementById(id);
const number = (count) => count.toLocaleString("en");

/** The one way in which these scripts make elements: strings become text nodes, never markup. */
function element(name, attributes, ...children) {
  const made = document.createElement(name);
  for (const [key, value] of Object.entries(attributes)) {
    if (typeof value === "function") made.addEventListener(key, value);
    else made.setAttribute(key, value);
  }
  for (const child of children.flat(2)) if (child) made.append(child);
  return made;
}

for (const section of document.querySelectorAll("section[data-name]")) {
  byId("sections").append(element("a", { href: `#${section.id}` }, section.dataset.name));
}

byId("theme").addEventListener("click", () => {
  const { style } = document.documentElement;
  const dark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = dark ? "light" : "dark";
});
