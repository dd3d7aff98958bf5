// The address holds the whole view, as `#SECTION?QUERY`, so that a copy, a reload and Back all show the same.

const sectionLinks = [...document.querySelectorAll("a[href^='#']:not([href*='?'])")].map((link) => [link, link.hash]);

function readAddress() {
  const [, section, query] = location.hash.match(/^#?([^?]*)\??(.*)$/);
  return { section, query: new URLSearchParams(query) };
}

/** Links to a section take the view along. */
function carry(query) {
  for (const [link, section] of sectionLinks) link.href = query.size ? `${section}?${query}` : section;
}

/** `step` makes it one that Back undoes. */
function writeAddress(query, step, section = "cases") {
  const address = `#${section}?${query}`;
  if (address !== location.hash) history[step ? "pushState" : "replaceState"](null, "", address);
  carry(query);
}

/** `show` is given the query now, and whenever the reader goes to another address. */
function followAddress(show) {
  const follow = () => {
    const { section, query } = readAddress();
    show(query);
    carry(query);
    byId(section)?.scrollIntoView();
    const open = [...(byId(section)?.querySelectorAll(".case[open]") ?? [])];
    const sent = open.find(({ dataset }) => dataset.id === query.getAll("case").at(-1)); // the last that was opened
    sent?.scrollIntoView();
    for (const image of open.flatMap((row) => [...row.querySelectorAll("img")])) {
      image.addEventListener("load", () => sent?.scrollIntoView()); // until then it takes no room
    }
    byId(section)?.querySelector("h2[tabindex]")?.focus({ preventScroll: true });
  };
  addEventListener("hashchange", follow);
  // A link to the address that is already shown changes no hash.
  addEventListener("click", ({ target }) => target.closest("a[href^='#']")?.hash === location.hash && follow());
  follow();
}
