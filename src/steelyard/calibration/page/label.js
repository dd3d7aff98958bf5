// Everything from the server is set with textContent, so no output can become markup.
"use strict";

const KEYS = { p: "pass", f: "fail", s: "skip", u: "undo", backspace: "undo" };
const TITLES = { input: "Input", context: "Context", expected: "Expected", actions: "Actions", output: "Output" };
const $ = (id) => document.getElementById(id);
const word = (passes) => (passes ? "pass" : "fail");

let view = null;
let waiting = false;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function card(name, texts) {
  const passages = texts.map((text) => {
    const passage = text.trim() ? element("div", "text", text) : element("div", "text quiet", "(empty)");
    passage.dir = "auto";
    return passage;
  });
  return element("article", `card ${name}`, element("h2", "caption", TITLES[name]), ...passages);
}

function lastAnswer(last) {
  if (!last) return ["The judge's verdict stays hidden until you have answered."];
  const yours = ["Saved ", element("code", "", last.id), " as ", element("b", word(last.label), word(last.label)), ". "];
  if (last.verdict === undefined) return [...yours, "The judge gave no verdict."];
  if (last.verdict === last.label) return [...yours, "The judge agreed."];
  return [...yours, "The judge said ", element("b", word(last.verdict), word(last.verdict)), `: ${last.reason}`];
}

function show() {
  const parts = Object.entries(view.parts ?? {});
  const isAnswer = ([name]) => name === "output" || name === "actions";
  const skipped = view.skipped ? ` · ${view.skipped} skipped` : "";
  $("check").textContent = view.check;
  $("counts").textContent = `${view.by} · ${view.passes} pass · ${view.fails} fail${skipped} · ${view.left} left`;
  $("progress").max = view.total;
  $("progress").value = view.total - view.left;
  $("criterion").textContent = view.criterion;
  $("criterion").classList.toggle("long", view.criterion.length > 200);
  $("case").textContent = view.id ?? "";
  $("file").textContent = view.file;
  $("given").replaceChildren(...parts.filter((part) => !isAnswer(part)).map((part) => card(...part)));
  $("answer").replaceChildren(...parts.filter(isAnswer).map((part) => card(...part)));
  $("last").replaceChildren(...lastAnswer(view.last));
  $("last").title = $("last").textContent;
  $("item").hidden = !view.key;
  $("done").hidden = Boolean(view.key);
  for (const action of ["pass", "fail", "skip"]) $(action).disabled = !view.key;
  $("undo").disabled = !view.can_undo;
  $("main").scrollTo(0, 0);
  $("main").focus();
}

async function send(address, method) {
  if (waiting) return; // a second press must not label an output that nobody has seen
  waiting = true;
  let reply;
  try {
    reply = await (await fetch(address, { method })).json();
  } catch {
    reply = { error: "Not saved: `steelyard label` has stopped. Start it again; your earlier labels are kept." };
  }
  waiting = false;
  $("error").textContent = reply.error ?? "";
  $("error").hidden = !reply.error;
  if (reply.check !== undefined) {
    view = reply;
    show();
  }
}

for (const action of ["pass", "fail", "skip", "undo"]) {
  $(action).addEventListener("click", () => send(`${action}?key=${view.key ?? ""}`, "POST"));
}

document.addEventListener("keydown", (event) => {
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  // On a layout with no Latin letters, the key in the same place will do.
  const key = /^[\x20-\x7e]+$/.test(event.key) ? event.key : event.code.replace("Key", "");
  const action = KEYS[key.toLowerCase()];
  if (!action) return;
  event.preventDefault();
  $(action).click();
});

send("view", "GET");
