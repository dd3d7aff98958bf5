// The list of stored runs: its filter, search and page, and the two runs to compare. All of it lives in the address.

const PAGE = 20;

const runs = JSON.parse(byId("stored").textContent);
for (const run of runs) {
  run.text = [run.id, run.title, run.decision, ...run.notes, run.more].join(" ").toLowerCase();
}
const columns = [...document.querySelectorAll(".runs th[data-name]")];
const buttons = [...byId("show").children];

let state = {};

function draw() {
  const words = state.search.toLowerCase().split(/\s+/).filter(Boolean);
  const candidates = runs.filter(({ text }) => words.every((word) => text.includes(word)));
  const ofKind = (kind) => candidates.filter(({ kinds }) => !kind || kinds.includes(kind));
  for (const button of buttons) {
    button.lastChild.textContent = number(ofKind(button.value).length);
    button.setAttribute("aria-pressed", button.value === state.show);
  }
  const found = ofKind(state.show);
  const pages = Math.ceil(found.length / PAGE);
  state.page = Math.max(1, Math.min(state.page, pages));
  byId("rows").replaceChildren(...found.slice((state.page - 1) * PAGE, state.page * PAGE).map(drawRun));
  byId("search").value = state.search;
  byId("count").textContent = `Showing ${number(found.length)} of ${number(runs.length)}`;
  byId("nothing").hidden = found.length > 0;
  byId("page").textContent = `Page ${number(state.page)} of ${number(pages)}`;
  byId("page").parentElement.hidden = pages < 2;
  byId("previous").disabled = state.page === 1;
  byId("next").disabled = state.page >= pages;
}

function drawRun({ id, title, commit, concluded, decision, tone, notes, cells }) {
  const name = concluded ? element("a", { href: `run?${new URLSearchParams({ id })}` }, title) : title;
  const badges = notes.map((note) => [" ", element("span", { class: "badge neutral" }, note)]);
  return element(
    "tr",
    { "data-id": id },
    element("td", {}, concluded && element("input", { type: "checkbox", value: id, "aria-label": `Compare run ${id}` })),
    element("th", { scope: "row" }, name, element("code", { class: "quiet" }, commit ? `${id} at ${commit}` : id)),
    element("td", { class: "whole" }, element("b", { class: `ink ${tone}` }, decision), badges),
    columns.map(({ className, dataset }, place) => element("td", { class: className, "data-name": dataset.name }, cells[place])),
  );
}

function drawPicked() {
  for (const box of byId("rows").querySelectorAll("input")) box.checked = state.picked.includes(box.value);
  byId("clear").hidden = !state.show && !state.search && !state.picked.length;
  const [newer, older] = runs.filter(({ id }) => state.picked.includes(id));
  byId("hint").textContent = older || runs.length < 2 ? "" : newer ? "Tick one more to compare." : "Tick two to compare them.";
  byId("compare").hidden = !older;
  if (older) byId("compare").href = `compare?${new URLSearchParams({ a: older.id, b: newer.id })}`;
}

/** `step` makes it one that Back undoes. */
function change(changed, step = true) {
  state = { ...state, ...changed };
  if (Object.keys(changed).some((name) => name !== "picked")) draw(); // a box that was ticked keeps the focus
  drawPicked();
  const { show, search, page, picked } = state;
  const used = Object.entries({ show, search, page: page > 1 && page }).filter(([, value]) => value);
  writeAddress(new URLSearchParams([...used, ...picked.map((id) => ["pick", id])]), step, "runs");
}

for (const button of buttons) button.addEventListener("click", () => change({ show: button.value, page: 1 }));
byId("search").addEventListener("input", ({ target: { value } }) => change({ search: value, page: 1 }, !(value && state.search)));
for (const [id, step] of [["previous", -1], ["next", 1]]) {
  byId(id).addEventListener("click", () => {
    change({ page: state.page + step });
    byId("runs").scrollIntoView();
    byId("rows").querySelector("a")?.focus({ preventScroll: true });
  });
}
byId("clear").addEventListener("click", () => change({ show: "", search: "", page: 1, picked: [] }));
byId("rows").addEventListener("input", ({ target }) => {
  const id = target.value;
  const others = state.picked.filter((each) => each !== id);
  change({ picked: target.checked ? [...others.slice(-1), id] : others }, false);
});
byId("case").addEventListener("keydown", ({ key, target: { value } }) => {
  if (key === "Enter" && value.trim()) location.assign(`case?${new URLSearchParams({ id: value.trim() })}`);
});

followAddress((asked) => {
  state = {
    show: buttons.find(({ value }) => value === asked.get("show"))?.value ?? "",
    search: asked.get("search") ?? "",
    page: parseInt(asked.get("page")) || 1,
    picked: asked.getAll("pick").filter((id) => runs.some((run) => run.id === id && run.concluded)).slice(-2),
  };
  draw();
  drawPicked();
});
