// Everything from the server is set with textContent, so no output can become markup.
"use strict";

const KEYS = { p: "pass", f: "fail", a: "first", b: "second", s: "skip", u: "undo" };
const ACTIONS = ["pass", "fail", "first", "second", "skip", "undo"];
const TITLES = { whole_output: "The whole output, of which the judge read the part above", chat: "The chat so far" };
const ANSWER = ["output", "whole_output"];
// In milliseconds. An output must be on screen for SEEN before it is answered, and presses closer than APART are one.
// A letter is a shortcut only if no other follows it within ALONE; otherwise it starts a note.
const SEEN = 350;
const APART = 300;
const ALONE = 350;
const SCALE = 0.5; // the largest change that the spot check's bar shows
const HEARTBEAT = 2000;
const PATIENCE = 15000;
const OUTPUT_IN_VIEW = 150; // pixels
const $ = (id) => document.getElementById(id);
const word = (passes) => (passes ? "pass" : "fail");

let view = null;
let waiting = false;
let requests = 0;
let readyAt = Infinity;
let lastPress = -Infinity;
let pointerDownAt = 0;
let held = null; // the shortcut that waits to see whether another letter follows
let lastLetter = ""; // the shortcut that gave the last answer, until the next output has been seen
let takenBack = null; // what has been typed since that turned out to be the start of a note
let unseenOther = false; // the second output of a pair has not been on screen

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function passage(text, caption = "", kind = "") {
  const words = text.trim() ? element("div", "", text) : element("div", "quiet", "(empty)");
  words.dir = "auto";
  return element("div", `text ${kind}`, ...(caption ? [element("span", "caption", caption)] : []), words);
}

function card(name, passages, side = "") {
  const title = (TITLES[name] ?? name[0].toUpperCase() + name.slice(1)) + side;
  return element("article", `card ${name}`, element("h2", "caption", title), ...passages);
}

const transcript = (steps) => steps.map(({ body, caption, kind }) => passage(body, caption, kind));

/** The card for one part of what the judge saw. `side` tells the outputs of a pair apart. */
function part(shown, name, side = "") {
  if (name === "chat") return card(name, transcript(shown.chat), side);
  if (name === "output" && shown.steps) return card(name, transcript(shown.steps), side);
  const texts = shown.parts[name];
  return card(name, texts.map((text, place) => passage(text, texts.length > 1 ? `${place + 1}` : "")), side);
}

/** Only data URLs are opened: the page reaches no other host. */
function mediaCard() {
  for (const frame of document.querySelectorAll("iframe")) URL.revokeObjectURL(frame.src.split("#")[0]);
  if (view.media_fault) return [card("attachments", [element("div", "text fail", view.media_fault)])];
  const figures = (view.media ?? []).map(({ caption, url }) => {
    if (!url.startsWith("data:")) return passage(url, caption);
    const shown = url.startsWith("data:image/") ? image(url, caption) : pdf(url, caption);
    return element("div", "text", element("span", "caption", caption), shown);
  });
  return figures.length ? [card("attachments", figures)] : [];
}

function image(url, caption) {
  const made = Object.assign(element("img", ""), { src: url, alt: caption, title: "Enlarge or shrink" });
  made.addEventListener("click", () => made.classList.toggle("whole"));
  return made;
}

function pdf(url, caption) {
  const link = Object.assign(element("a", "", "Download the PDF"), { href: url, download: `${view.id}.pdf` });
  if (!navigator.pdfViewerEnabled || !url.includes(";base64,")) return link;
  const bytes = Uint8Array.from(atob(url.split(",")[1].replace(/[^A-Za-z0-9+/]/g, "")), (sign) => sign.charCodeAt(0));
  const src = `${URL.createObjectURL(new Blob([bytes], { type: "application/pdf" }))}#navpanes=0`;
  return element("div", "", Object.assign(element("iframe", ""), { src, title: caption }), link);
}

/** What else bears on the answer. A panel that the labeller has opened or closed stays so. */
function guidance() {
  const panel = (id, title, passages, open) => {
    const made = element("details", "card", element("summary", "caption", title), element("div", "", ...passages));
    return Object.assign(made, { id, open: $(id)?.open ?? open });
  };
  const examples = view.examples.map(({ parts, passes, reason }) => {
    const lines = Object.entries(parts).map(([name, texts]) => `${name}: ${texts.join("\n")}`);
    return passage(lines.join("\n"), reason ? `${word(passes)}: ${reason}` : word(passes));
  });
  const labels = (view.labels ?? []).map(({ by, passes, note }) =>
    element("div", "", `${by ?? "Someone"}: `, element("b", word(passes), word(passes)), note ? ` · ${note}` : ""),
  );
  return [
    view.prompt && panel("prompt", "The judge's prompt", [passage(view.prompt)], true),
    examples.length && panel("examples", "The judge's examples", examples, false),
    labels.length && panel("labels", "The labellers differ, and your answer settles it", labels, true),
  ].filter(Boolean);
}

function lastAnswer(last) {
  if (!last && view.spot_check) return ["A and B are shuffled for each case."];
  if (!last) return [view.kinds ? "If it fails, say why, and name the kind of failure." : "The judge's verdict stays hidden until you have answered."];
  const said = (passes) => element("b", word(passes), word(passes));
  const saved = ["Saved ", element("code", "", last.id), " as "];
  if (last.second !== undefined) return [...saved, "A ", said(last.label), ", B ", said(last.second), "."];
  const yours = [...saved, said(last.label), last.kind ? `: ${last.kind}. ` : ". "];
  if (view.kinds) return yours;
  if (last.verdict === undefined) return [...yours, "The judge gave no verdict."];
  if (last.verdict === last.label) return [...yours, "The judge agreed."];
  return [...yours, "The judge said ", said(last.verdict), `: ${last.reason}`];
}

/** How far the change since the earlier run is known. */
function showRange() {
  const { pairs, change, range, advice, stop } = view.spot_check;
  const signed = (share) => `${share < 0 ? "−" : "+"}${Math.abs(100 * share).toFixed(1)}`;
  const place = (share) => 50 + 50 * Math.max(-1, Math.min(1, share / SCALE));
  const found = range ? `${signed(change)} points (${range.map(signed).join(" to ")})` : "unknown";
  $("change").textContent = `Change after ${pairs} pair${pairs === 1 ? "" : "s"}: ${found}.`;
  $("advice").textContent = advice;
  $("spot").className = stop ?? "";
  $("range").style.left = `${place(range?.[0] ?? -1)}%`;
  $("range").style.right = `${100 - place(range?.[1] ?? 1)}%`;
  $("estimate").style.left = `${place(change ?? 0)}%`;
  $("estimate").hidden = !range;
}

/** The kinds that have been given so far. They narrow to those that hold what is being typed. */
function showKinds() {
  const typed = $("kind").value.trim().toLowerCase();
  const isKnown = view.kinds.some((kind) => kind.toLowerCase() === typed);
  const buttons = view.kinds.map((kind, place) => {
    const made = element("button", "", kind, ...(place < 9 ? [element("kbd", "", `${place + 1}`)] : []));
    made.addEventListener("click", () => chooseKind(kind));
    const name = kind.toLowerCase();
    return Object.assign(made, { ariaPressed: name === typed, hidden: !isKnown && !name.includes(typed) });
  });
  $("kinds").replaceChildren(...buttons);
  $("kinds").hidden = !view.key || !buttons.length;
}

function chooseKind(kind) {
  $("kind").value = $("kind").value === kind ? "" : kind;
  showKinds();
  $("main").focus();
}

function showCounts() {
  const spot = view.spot_check;
  const done = spot ? spot.pairs : view.passes + view.fails;
  const counts = [view.by, ...(spot ? [] : [`${view.passes} pass`, `${view.fails} fail`])];
  counts.push(view.skipped && `${view.skipped} skipped`, `${view.left} left`);
  counts.push(!spot && view.others && `${view.others} by others`);
  $("counts").textContent = counts.filter(Boolean).join(" · ");
  $("progress").max = done + view.left || 1;
  $("progress").value = done;
  if (spot) showRange();
  $("ending").textContent = view.skipped
    ? "Only what you skipped is left. Start labelling again to see it."
    : "Nothing left to label";
}

function showOutput() {
  const other = view.second;
  const verb = view.negate ? "Fail" : "Pass";
  $("ask").textContent = view.criterion ? `${verb} ${other ? "each" : "the"} output if this is true of it` : "";
  $("criterion").textContent = view.criterion || `${verb} the output if the answer to this prompt is yes, or “pass”.`;
  $("criterion").classList.toggle("long", view.criterion.length > 200);
  $("case").textContent = view.id;
  $("again").hidden = !view.again;
  $("guidance").replaceChildren(...guidance());
  const names = (shown) => [...(shown.chat ? ["chat"] : []), ...Object.keys(shown.parts)];
  const content = (shown, name) => JSON.stringify(name === "chat" ? shown.chat : shown.parts[name]);
  // A transcript shows the actions itself. In a pair, whatever differs goes with its output.
  const isAnswer = (name) =>
    ANSWER.includes(name) || (name === "actions" && !view.steps) || (other && content(view, name) !== content(other, name));
  const answer = (shown, side) => names(shown).filter(isAnswer).map((name) => part(shown, name, side));
  $("given").replaceChildren(...names(view).filter((name) => !isAnswer(name)).map((name) => part(view, name)), ...mediaCard());
  $("answer").replaceChildren(...answer(view, other ? " A" : ""));
  $("other").replaceChildren(...(other ? answer(other, " B") : []));
}

/** How far the page must scroll for the start of a column's output to be on screen. */
function belowScreen(column) {
  const output = $(column).querySelector(".output")?.getBoundingClientRect();
  if (!output) return 0;
  return Math.max(0, output.top + Math.min(output.height, OUTPUT_IN_VIEW) - $("main").getBoundingClientRect().bottom);
}

/** On a phone, a chat or a long criterion can push the output off the screen, where it must not be answered. */
function reveal(column) {
  const scroller = getComputedStyle($(column)).display === "contents" ? $("main") : $(column);
  scroller.scrollBy(0, belowScreen(column));
}

function showMode() {
  const paired = Boolean(view.spot_check);
  document.body.classList.toggle("paired", paired);
  for (const id of ["spot", "other", "first", "second"]) $(id).hidden = !paired;
  $("pass").firstChild.textContent = paired ? "Both pass" : "Pass";
  $("fail").firstChild.textContent = paired ? "Both fail" : "Fail";
  $("doing").textContent = paired ? "spot check of" : "labelling";
  $("hint").hidden = paired;
  $("kind").hidden = !view.kinds;
}

function show() {
  showMode();
  if (view.key) showOutput();
  $("check").textContent = view.check;
  $("file").textContent = view.file;
  $("last").replaceChildren(...lastAnswer(view.last));
  $("item").hidden = $("noting").hidden = !view.key;
  $("done").hidden = Boolean(view.key);
  $("note").value = view.typed?.note ?? "";
  $("kind").value = view.typed?.kind ?? "";
  if (view.kinds) showKinds();
  for (const id of ["main", "given", "answer", "other"]) $(id).scrollTo(0, 0);
  $("main").focus();
  $("answer").focus({ preventScroll: true }); // where it is a column, the arrow keys scroll it
  if (view.key) reveal("answer");
  if (view.second && $("answer").querySelector(".output").offsetHeight < OUTPUT_IN_VIEW) reveal("other"); // both fit
  unseenOther = belowScreen("other") > 1;
  readyAt = Infinity;
  const drawn = view.key;
  // A tab that is out of sight draws no frame, so its clock does not start.
  requestAnimationFrame(() => {
    if (drawn !== view.key) return;
    readyAt = performance.now() + SEEN;
    setTimeout(showButtons, SEEN + 5);
  });
}

function showButtons() {
  for (const action of ACTIONS) {
    $(action).disabled = !$("lost").hidden || !(action === "undo" ? view?.can_undo : view?.key);
    $(action).ariaDisabled = waiting || Boolean(held) || performance.now() < readyAt;
  }
}

/** With no action, only asks how things stand. */
async function send(action) {
  const request = ++requests;
  const address = `${action ?? "view"}?${new URLSearchParams({ key: view?.key ?? "", kind: $("kind").value })}`;
  const options = action ? { method: "POST", body: $("note").value } : {};
  const reply = await fetch(address, { ...options, signal: AbortSignal.timeout(PATIENCE) })
    .then((response) => response.json())
    .catch(() => null);
  if (request !== requests) return; // an answer was sent meanwhile, so this is out of date
  waiting = false;
  $("lost").hidden = Boolean(reply);
  if (action || reply?.error) $("error").textContent = reply ? (reply.error ?? "") : "Your last answer may not have been saved.";
  $("error").hidden = !$("error").textContent;
  if (reply?.check !== undefined) {
    const changed = action || reply.key !== view?.key;
    view = reply;
    showCounts();
    if (changed) show();
  }
  if (takenBack !== null) takeBack(action, reply);
  showButtons();
}

/** Undo the answer that a note's first letter gave, and then go on with the note. */
function takeBack(lastAction, reply) {
  if (lastAction !== "undo" && reply && !reply.error) {
    waiting = true;
    send("undo");
    return;
  }
  write(takenBack);
  takenBack = null;
}

function write(letters) {
  lastLetter = "";
  lastPress = -Infinity; // the first letter was no answer after all, so an Enter soon after it is no double tap
  $("note").value += letters;
  $("note").focus();
}

/** `at` is when the key or finger went down, which on a busy machine is well before this runs. */
function mayPress(action, at) {
  const doubled = at - lastPress < APART;
  lastPress = at;
  return !(doubled || waiting || held || at < readyAt || $(action).disabled);
}

function act(action, letter = "") {
  if (unseenOther && !["skip", "undo"].includes(action)) {
    reveal("other");
    unseenOther = false;
    $("last").textContent = "Not saved yet: here is output B. Answer when you have read both.";
  } else {
    lastLetter = action === "undo" ? "" : letter;
    waiting = true;
    send(action);
  }
  showButtons();
}

function press(action, at) {
  if (mayPress(action, at)) act(action);
}

/** Do what a letter stands for, unless another follows it. */
function hold(letter, then) {
  const timer = setTimeout(() => {
    held = null;
    then();
    showButtons();
  }, ALONE);
  held = { letter, timer };
  showButtons();
}

/** A printable key was pressed outside the note. */
function typed(letter, key, at) {
  const action = KEYS[key] && !$(KEYS[key]).hidden ? KEYS[key] : null;
  const isUnseen = waiting || at < readyAt;
  if (takenBack !== null) {
    takenBack += letter;
  } else if (held) {
    if (letter === held.letter) return; // a double tap
    clearTimeout(held.timer);
    write(held.letter + letter);
    held = null;
    showButtons();
  } else if (lastLetter && isUnseen && letter !== lastLetter && !action && key !== "n") {
    takenBack = lastLetter + letter; // a slow typist: nobody has a note for an output that they have not seen
    if (!waiting) takeBack(null, {});
  } else if (key === "n") {
    $("note").focus();
  } else if (action) {
    if (mayPress(action, at)) hold(letter, () => act(action, letter));
  } else if (/^[1-9]$/.test(letter) && view.kinds?.[letter - 1]) {
    hold(letter, () => chooseKind(view.kinds[letter - 1]));
  } else if (view.key) {
    write(letter);
  }
}

document.addEventListener("pointerdown", (event) => (pointerDownAt = event.timeStamp), true);
for (const action of ACTIONS) {
  // A click with no `detail` came from a key or a screen reader.
  $(action).addEventListener("click", (event) => press(action, event.detail ? pointerDownAt : event.timeStamp));
}

$("main").addEventListener("scroll", () => (unseenOther &&= belowScreen("other") > 1));
$("kind").addEventListener("input", showKinds);

/** Enter goes from the note to the kind, and from the last field to the answer. */
function enter(event) {
  const [note, kind] = ["note", "kind"].map((id) => $(id).value.trim());
  // On a phone, the same key is the way to put the keyboard away. Of a pair, it could not say which one fails.
  if (view.second || !(note || kind)) $("main").focus();
  else if (view.kinds && !kind && event.target === $("note")) $("kind").focus();
  else press("fail", event.timeStamp);
}

document.addEventListener("keydown", (event) => {
  if (!view || event.isComposing) return;
  if (event.target instanceof HTMLInputElement) {
    if (event.key === "Escape") $("main").focus();
    if (event.key !== "Enter") return;
    event.preventDefault();
    enter(event);
    return;
  }
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "Backspace" && held) {
    clearTimeout(held.timer);
    held = null;
    showButtons();
  } else if (event.key === "Backspace") {
    press("undo", event.timeStamp);
  } else if (event.key === "Enter" && $("kind").value && !event.target.closest("button, summary, a")) {
    enter(event);
  } else if ([...event.key].length === 1 && (event.key !== " " || held || takenBack !== null)) {
    event.preventDefault();
    // On a layout with no Latin letters, the key in the same place will do.
    const key = /^[\x20-\x7e]$/.test(event.key) ? event.key : event.code.replace("Key", "");
    typed(event.key, key.toLowerCase(), event.timeStamp);
  }
});

$("noting").addEventListener("submit", (event) => event.preventDefault());

async function heartbeat() {
  if (!waiting) await send();
  setTimeout(heartbeat, HEARTBEAT);
}

heartbeat();
