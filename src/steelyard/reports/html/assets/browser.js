// The list of cases: filters, search and pages. The filters live in the address, so that a view can be linked to.

const PAGE = 25;
const FIELDS = ["check", "tag", "search"];
const FILTERS = ["show", "among", ...FIELDS];

const kinds = [...byId("show").children].map((button) => {
  const kind = { button, mark: button.value, label: button.textContent, count: element("small", {}) };
  button.append(kind.count);
  return kind;
});
const marks = kinds.slice(1);

const troubles = marks.filter(({ button }) => ["bad", "unsure"].includes(button.dataset.kind)).map(({ mark }) => mark);

// The gravest first, and otherwise in the suite's order.
const entries = Array.from(byId("entries").children, (script) => {
  const entry = { checks: [], among: [], ...JSON.parse(script.textContent) };
  entry.rank = troubles.findIndex((mark) => entry.marks[mark]);
  if (entry.rank < 0) entry.rank = troubles.length;
  return entry;
}).sort((a, b) => a.rank - b.rank);
byId("entries").remove();

let filters = {};
let found = [];
let page = 0;

function searchable(entry) {
  if (entry.searchable === undefined) {
    const answers = entry.sides.flatMap((side) => side.answers);
    const blocks = [...entry.blocks, ...answers.flatMap((answer) => answer.blocks ?? [])];
    const said = answers.map(({ text, error }) => [text, error]);
    const reasons = answers.flatMap((answer) => answer.findings ?? []).map(({ reason, raw }) => [reason, raw]);
    const texts = [entry.id, entry.tags, blocks.map((block) => block.texts), said, reasons];
    entry.searchable = texts.flat(3).join("\n").toLowerCase();
  }
  return entry.searchable;
}

function hasMark(entry, mark) {
  const { check } = filters;
  if (mark) return Boolean(check ? entry.marks[mark]?.includes(check) : entry.marks[mark]);
  return !check || entry.checks.includes(check) || Object.values(entry.marks).flat().includes(check);
}

function filter(changed) {
  filters = { ...filters, ...changed };
  if (!kinds.some(({ mark }) => mark === filters.show)) filters.show = "";
  const { show, tag, among, search } = filters;
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  const candidates = entries.filter(
    (entry) =>
      (!tag || entry.tags.includes(tag)) &&
      (!among || entry.among.includes(among)) &&
      words.every((word) => searchable(entry).includes(word)),
  );
  for (const { button, mark, count } of kinds) {
    const matching = candidates.filter((entry) => hasMark(entry, mark));
    count.textContent = number(matching.length);
    button.setAttribute("aria-pressed", mark === show);
    if (mark === show) found = matching;
  }
  for (const name of FIELDS) byId(name).value = filters[name];
  byId("count").textContent = `Showing ${number(found.length)} of ${number(entries.length)}${among ? `: ${among}` : ""}`;
  byId("clear").hidden = !FILTERS.some((name) => filters[name]);
  turnTo(0);
}

function change(changed) {
  filter(changed);
  const used = Object.entries(filters).filter(([, value]) => value);
  history.replaceState(null, "", `#cases?${new URLSearchParams(used)}`);
}

function turnTo(wanted) {
  page = wanted;
  const pages = Math.ceil(found.length / PAGE);
  const rows = found.slice(page * PAGE, (page + 1) * PAGE).map(drawRow);
  const nothing = entries.length ? "No case matches these filters." : byId("list").dataset.empty;
  byId("list").replaceChildren(...(rows.length ? rows : [element("p", { class: "padded quiet" }, nothing)]));
  byId("page").textContent = `Page ${number(page + 1)} of ${number(pages)}`;
  byId("page").parentElement.hidden = pages < 2;
  byId("previous").disabled = page === 0;
  byId("next").disabled = page >= pages - 1;
}

function drawRow(entry, place) {
  // A check that broke has failed too, and one word for it is enough.
  const named = new Set();
  const badges = marks.map(({ mark, label, button }) => {
    const checks = entry.marks[mark];
    if (!checks || (mark === "failed" && checks.every((check) => named.has(check)))) return null;
    for (const check of checks) named.add(check);
    const text = checks.length ? `${label}: ${checks.join(", ")}` : label;
    return element("span", { class: `badge ${button.dataset.kind}`, title: text }, text);
  });
  const summary = element(
    "summary",
    {},
    element("code", { title: entry.id }, entry.id),
    element("span", { class: "preview" }, entry.preview),
    element("span", { class: "badges" }, badges),
  );
  const fill = () => row.children.length === 1 && row.append(drawEntry(entry, { check: checkOf(entry) }));
  const row = element("details", { class: "case", toggle: fill }, summary);
  if (place === 0) {
    row.open = true;
    fill();
  }
  return row;
}

const checkOf = (entry) => filters.check || entry.marks.broke?.[0];

function follow(address) {
  const linked = address.startsWith("#cases?");
  const asked = new URLSearchParams(linked ? address.slice("#cases?".length) : "");
  filter(Object.fromEntries(FILTERS.map((name) => [name, asked.get(name) ?? ""])));
  if (linked) {
    byId("cases").scrollIntoView();
    byId("cases").querySelector("h2").focus({ preventScroll: true });
  }
}

function drawExample(card) {
  const wanted = JSON.parse(card.dataset.case);
  const entry = entries.find(({ id }) => id === wanted);
  if (!entry) return;
  const show = troubles[entry.rank] ?? "";
  const alike = new URLSearchParams({ show, check: entry.marks[show]?.[0] ?? "" });
  const all = element("a", { class: "go", href: `#cases?${alike}` }, "More like it");
  const header = element("header", {}, element("b", {}, "For example"), element("code", {}, entry.id), all);
  card.append(header, drawEntry(entry, { brief: true, check: checkOf(entry) }));
  card.hidden = false;
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const { key, target } = event;
  const rows = [...byId("list").querySelectorAll(".case > summary")];
  const typing = target.matches("input[type=search], select");
  const arrows = rows.includes(target) || target === byId("search");
  const step = (arrows && { ArrowDown: 1, ArrowUp: -1 }[key]) || (!typing && { j: 1, k: -1 }[key]);
  if (step) rows[rows.indexOf(target.closest(".case")?.firstChild) + step]?.focus();
  else if (key === "/" && !typing) byId("search").focus();
  else return;
  event.preventDefault();
}

const options = {
  check: new Set(entries.flatMap((entry) => [entry.checks, Object.values(entry.marks)].flat(2))),
  tag: new Set(entries.flatMap((entry) => entry.tags)),
};
for (const [name, values] of Object.entries(options)) {
  for (const value of [...values].sort()) byId(name).append(element("option", { value }, value));
  byId(name).hidden = !values.size;
}
for (const name of FIELDS) byId(name).addEventListener("input", ({ target }) => change({ [name]: target.value }));
for (const { button, mark } of kinds) button.addEventListener("click", () => change({ show: mark }));
for (const [id, step] of [["previous", -1], ["next", 1]]) {
  byId(id).addEventListener("click", () => {
    turnTo(page + step);
    byId("cases").scrollIntoView();
    byId("list").querySelector("summary").focus({ preventScroll: true });
  });
}
byId("clear").addEventListener("click", () => {
  change(Object.fromEntries(FILTERS.map((name) => [name, ""])));
  kinds[0].button.focus();
});
addEventListener("keydown", onKey);
addEventListener("hashchange", () => location.hash.startsWith("#cases?") && follow(location.hash));
// A link to the address that is already shown changes no hash.
addEventListener("click", ({ target }) => {
  if (target.closest("a[href^='#cases?']")?.hash === location.hash) follow(location.hash);
});

follow(location.hash);
if (byId("example")) drawExample(byId("example"));
