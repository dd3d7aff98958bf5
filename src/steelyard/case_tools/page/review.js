// The cases that `coverage` proposes. Text from the log is only ever set as text.

const FIELDS = ["input", "expected", "tags"];
const byId = (id) => document.getElementById(id);
const copyOf = (id) => byId(id).content.firstElementChild.cloneNode(true);
const cards = (state) => [...document.querySelectorAll(`article[data-state="${state}"]`)];
const field = (card, name) => card.querySelector(`[name=${name}]`);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const percent = (share) => `${(100 * share).toFixed(1)}%`;
let file = "";

function say(text, isWrong = false) {
  byId("status").textContent = text;
  byId("status").classList.toggle("wrong", isWrong);
}

function count() {
  const kept = cards("kept").length;
  byId("save").textContent = `Add ${counted(kept, "case")}`;
  byId("save").disabled = !kept;
  say(`${kept} kept, ${cards("dropped").length} dropped, ${cards("open").length} not decided`);
}

function setState(card, state) {
  card.dataset.state = state;
  card.querySelector(".keep").setAttribute("aria-pressed", state === "kept");
  card.querySelector(".drop").setAttribute("aria-pressed", state === "dropped");
  for (const name of FIELDS) field(card, name).readOnly = state === "added";
}

function proposal(example, number, saved) {
  const card = copyOf("proposal");
  const input = typeof example.input === "string" ? example.input : JSON.stringify(example.input, null, 2);
  const values = saved ?? { input, expected: "", tags: "production" };
  for (const name of FIELDS) field(card, name).value = values[name];
  card.dataset.number = number;
  if (example.output) card.querySelector(".answer span").textContent = example.output;
  else card.querySelector(".answer").remove();
  setState(card, saved ? "added" : "open");

  const choose = (state) => {
    setState(card, state);
    count();
  };
  card.querySelector(".keep").onclick = () => choose("kept");
  card.querySelector(".drop").onclick = () => choose("dropped");
  card.oninput = () => choose("kept"); // whoever edits a case means to keep it
  return card;
}

async function save() {
  const kept = cards("kept");
  const body = kept.map((card) => ({
    number: Number(card.dataset.number),
    ...Object.fromEntries(FIELDS.map((name) => [name, field(card, name).value])),
  }));
  byId("save").disabled = true;
  const reply = await fetch("save", { method: "POST", body: JSON.stringify(body) })
    .then((response) => response.json())
    .catch(() => ({ error: "The command has stopped, or did not take the request." }));
  if (!reply.error) for (const card of kept) setState(card, "added");
  count();
  if (reply.error) return say(`Nothing was added. ${reply.error}`, true);
  const known = kept.length - reply.added;
  say(`Added ${counted(reply.added, "case")} to ${file}.${known ? ` It had ${known} already.` : ""}`);
}

async function start() {
  const view = await (await fetch("view")).json();
  file = view.file;
  byId("headline").textContent =
    `${counted(view.gaps.length, "gap")}, with ${percent(view.share_in_gaps)} of the log's ${counted(view.rows, "row")}`;
  let number = 0;
  for (const gap of view.gaps) {
    const section = copyOf("gap");
    const disliked = gap.disliked ? `, ${gap.disliked.toLocaleString("en")} with bad feedback` : "";
    section.querySelector("h2").textContent = gap.words.join(", ") || "No words in common";
    section.querySelector(".size").textContent = `${percent(gap.share)} of the log: ${counted(gap.rows, "row")}${disliked}`;
    for (const example of gap.examples) section.append(proposal(example, number, view.saved[number++]));
    byId("gaps").append(section);
  }
  count();
}

byId("save").onclick = save;
addEventListener("beforeunload", (event) => cards("kept").length && event.preventDefault());
start();
