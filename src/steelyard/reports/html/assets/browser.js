// The list of cases: filters, search and pages. All of it lives in the address.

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

const entries = Array.from(byId("entries").children, (script) => {
  const entry = { checks: [], among: [], moves: {}, ...JSON.parse(script.textContent) };
  entry.rank = troubles.findIndex((mark) => entry.marks[mark]);
  if (entry.rank < 0) entry.rank = troubles.length;
  return entry;
});
byId("entries").remove();

// A calibration may list several outputs of one case, and the address must tell them apart.
const timesSeen = new Map();
for (const entry of entries) {
  const times = timesSeen.set(entry.id, (timesSeen.get(entry.id) ?? 0) + 1).get(entry.id);
  entry.key = times > 1 ? `${entry.id} (${times})` : entry.id;
}

// Measures have units of their own, so a move counts as a share of its measure's largest.
const largestMoves = new Map();
for (const [check, [, size]] of entries.flatMap((entry) => Object.entries(entry.moves))) {
  largestMoves.set(check, Math.max(largestMoves.get(check) ?? 1, size));
}

const judging = new Set(entries.flatMap((entry) => entry.checks));

let filters = {};
let found = [];
let page = 0;
let opened = null; // the ids of the open cases, with the one that the reader turned to last at the end; null for the first alone
let picked = new Map(); // by case, the repeat on each side, once the reader has chosen one

const wordsSought = () => filters.search.toLowerCase().split(/\s+/).filter(Boolean);

function textsOf({ text, error, steps = [], blocks = [], findings = [] }) {
  const reasons = findings.map(({ reason, raw }) => [reason, raw]);
  const said = steps.map(({ kind, caption, text }) => [["call", "result"].includes(kind) ? caption : "", text]);
  return [text, error, said, blocks.map((block) => block.texts), reasons].flat(3).join("\n");
}

function allText(entry) {
  const answers = entry.sides.flatMap((side) => side.answers).reverse();
  return [textsOf(entry), ...answers.map(textsOf), entry.id, ...entry.tags].join("\n");
}

const searchable = (entry) => (entry.searchable ??= allText(entry).toLowerCase());

/** The first hit of the search, with the text around it. */
function drawHit(entry) {
  const text = allText(entry).replace(/\s+/g, " ");
  const [hit] = text.matchAll(searched);
  if (!hit) return entry.preview;
  const [start, end] = [between(text, hit.index - 24), hit.index + hit[0].length];
  const after = text.slice(end, between(text, end + 160));
  return [start > 0 && "…", text.slice(start, hit.index), element("mark", {}, hit[0]), after];
}

/** The largest move first, and the gravest fault; otherwise as the page gave them. */
function inOrder(listed) {
  if ("inOrder" in byId("list").dataset) return listed;
  const mark = ["fixed", "differ"].includes(filters.show) ? filters.show : "broke";
  const size = (entry, place) => {
    const checks = (entry.marks[mark] ?? []).filter((check) => !filters.check || check === filters.check);
    return Math.max(0, ...checks.map((check) => entry.moves[check]?.[place] / largestMoves.get(check) || 0));
  };
  const keyed = listed.map((entry) => ({ entry, sound: size(entry, 0), whole: size(entry, 1) }));
  keyed.sort((a, b) => b.sound - a.sound || b.whole - a.whole || a.entry.rank - b.entry.rank);
  return keyed.map(({ entry }) => entry);
}

/** Whether a repeat is one that the figure which opens this list counts. Null where no figure counts samples. */
function countedByFigure() {
  const { show, check, among } = filters;
  const inCell = (answer) => answer.among?.includes(among);
  if (found.some((entry) => entry.sides.at(-1).answers.some(inCell))) return inCell;
  if (check && ["failed", "errors"].includes(show)) return (answer) => answer.marks?.[show]?.includes(check);
  if (show || !found.some((entry) => entry.checks.includes(check))) return null;
  const name = check.startsWith("score.") ? "score" : check;
  return ({ findings = [] }) => findings.some((each) => each.check === name && !["error", "skipped"].includes(each.status));
}

/** Figures count samples and the list has cases. Where the two differ, this says how. */
function samplesNote() {
  const counts = !("variants" in byId("list").dataset) && countedByFigure();
  if (!counts) return "";
  const counted = found.map((entry) => entry.sides.at(-1).answers.filter(counts).length).filter(Boolean);
  const samples = counted.reduce((sum, count) => sum + count, 0);
  const without = found.length - counted.length;
  const sentences = [
    without && `Without a result from this check: ${number(without)}.`,
    samples > counted.length && `With their repeats, ${without ? "the rest are" : "that is"} ${number(samples)} samples.`,
  ];
  return sentences.filter(Boolean).join(" ");
}

function hasMark(entry, mark) {
  const { check } = filters;
  if (mark) return Boolean(check ? entry.marks[mark]?.includes(check) : entry.marks[mark]);
  // A check's figures count only the cases that it judged. A name such as `system.errors` is found in marks alone.
  return !check || (judging.has(check) ? entry.checks : Object.values(entry.marks).flat()).includes(check);
}

function filter(changed) {
  filters = { ...filters, ...changed };
  if (!kinds.some(({ mark }) => mark === filters.show)) filters.show = "";
  const { show, tag, among } = filters;
  const words = wordsSought();
  searchFor(words);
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
    if (mark === show) found = inOrder(matching);
  }
  for (const name of ["check", "tag"]) {
    const known = [...byId(name).options].some(({ value }) => value === filters[name]);
    if (!known) byId(name).append(element("option", { value: filters[name] }, filters[name]));
  }
  for (const name of FIELDS) byId(name).value = filters[name];
  byId("samples").textContent = samplesNote();
  byId("count").textContent = `Showing ${number(found.length)} of ${number(entries.length)}${among ? `: ${among}` : ""}`;
  byId("clear").hidden = !FILTERS.some((name) => filters[name]);
}

function query() {
  const used = Object.entries({ ...filters, page: page && page + 1 }).filter(([, value]) => value);
  const open = opened?.length === 0 ? [""] : (opened ?? []);
  const repeats = Array.from(picked, ([id, places]) => ["repeat", `${places.map((place) => place + 1).join("-")} ${id}`]);
  return new URLSearchParams([...used, ...open.map((id) => ["case", id]), ...repeats]);
}

function change(changed) {
  const typingOn = "search" in changed && changed.search && filters.search;
  filter(changed);
  turnTo(0);
  writeAddress(query(), !typingOn);
}

function show(asked) {
  if (filters.show !== undefined && `${asked}` === `${query()}`) return;
  filter(Object.fromEntries(FILTERS.map((name) => [name, asked.get(name) ?? ""])));
  const open = asked.has("case") ? asked.getAll("case").filter(Boolean) : null;
  const place = found.findIndex(({ key }) => key === open?.at(-1));
  const repeats = asked.getAll("repeat").map((each) => {
    const [numbers, ...id] = each.split(" ");
    return [id.join(" "), numbers.split("-").map((repeat) => repeat - 1)];
  });
  turnTo(place < 0 ? (parseInt(asked.get("page")) || 1) - 1 : Math.floor(place / PAGE), open, repeats);
}

function turnTo(wanted, open = null, repeats = []) {
  const pages = Math.ceil(found.length / PAGE);
  page = Math.max(0, Math.min(wanted, pages - 1));
  opened = open;
  picked = new Map(repeats);
  const rows = found.slice(page * PAGE, (page + 1) * PAGE).map(drawRow);
  const nothing = entries.length ? "Nothing matches these filters." : byId("list").dataset.empty;
  byId("list").replaceChildren(...(rows.length ? rows : [element("p", { class: "padded quiet" }, nothing)]));
  byId("list").style.setProperty("--id", `${Math.max(0, ...rows.map((row) => row.dataset.id.length))}`);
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
    element("code", {}, entry.id),
    element("span", { class: "preview" }, wordsSought().length ? drawHit(entry) : entry.preview),
    element("span", { class: "badges" }, badges),
  );
  const row = element("details", { class: "case", "data-id": entry.key }, summary);
  const keepPlace = () => {
    const others = (opened ?? [found[page * PAGE].key]).filter((key) => key !== entry.key);
    opened = row.open ? [...others, entry.key] : others;
    writeAddress(query(), false);
  };
  const onPick = (repeats) => {
    picked.set(entry.key, repeats);
    keepPlace();
  };
  const setOpen = (open) => {
    row.open = open;
    if (!open || row.children.length > 1) return;
    row.append(drawEntry(entry, { ...soughtIn(entry), repeats: picked.get(entry.key), onPick }), ...drawLink(entry));
  };
  setOpen(opened ? opened.includes(entry.key) : place === 0);
  // The `toggle` event comes some time after the click, and until then the address would be out of date.
  summary.addEventListener("click", (event) => {
    event.preventDefault();
    setOpen(!row.open);
    keepPlace();
  });
  return row;
}

/** Under `view`, an entry leads on to another page. */
function drawLink({ id, marks }) {
  const { link, linkText } = byId("list").dataset;
  if (!link || marks.unfinished) return [];
  return [element("p", { class: "onward" }, element("a", { class: "go", href: link.replace("{}", encodeURIComponent(id.toWellFormed())) }, linkText))];
}

/** What the reader came to a case for. */
function soughtIn(entry) {
  const { show, among } = filters;
  const check = filters.check || entry.marks[show || "broke"]?.[0];
  const words = wordsSought();
  const isHit = (answer) => words.some((word) => textsOf(answer).toLowerCase().includes(word));
  return { show, among, check, isHit };
}

function drawExample(card) {
  const wanted = JSON.parse(card.dataset.case);
  const entry = entries.find(({ id }) => id === wanted);
  if (!entry) return;
  const show = troubles[entry.rank] ?? "";
  const alike = new URLSearchParams({ show, check: entry.marks[show]?.[0] ?? "" });
  const all = element("a", { class: "go", href: `#cases?${alike}` }, "More like it");
  const header = element("header", {}, element("b", {}, "For example"), element("code", {}, entry.id), all);
  card.append(header, drawEntry(entry, { brief: true, check: entry.marks.broke?.[0] }));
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
    writeAddress(query(), true);
    byId("cases").scrollIntoView();
    byId("list").querySelector("summary").focus({ preventScroll: true });
  });
}
byId("clear").addEventListener("click", () => {
  change(Object.fromEntries(FILTERS.map((name) => [name, ""])));
  kinds[0].button.focus();
});
addEventListener("keydown", onKey);

if (byId("example")) drawExample(byId("example"));
followAddress(show);
