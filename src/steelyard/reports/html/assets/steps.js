// A transcript, from the ShownSteps of entries.py.

const STEPS_AROUND = 2;

/** Where two transcripts part. Models word things anew each time, so what was done counts before what was said. */
function parting([first, second]) {
  const length = Math.max(first.length, second.length);
  const firstBy = (key) => [...Array(length).keys()].find((place) => first[place]?.[key] !== second[place]?.[key]);
  const place = firstBy("act") ?? firstBy("words");
  return place === undefined ? null : { place, inWords: firstBy("act") === undefined };
}

function drawParting(parted) {
  let text = "The steps are the same.";
  if (parted?.inWords) text = `The same turns and calls. The texts first differ at step ${parted.place + 1}.`;
  else if (parted) text = `The two part at step ${parted.place + 1}.`;
  return element("div", { class: "legend" }, text);
}

/** The steps that matter are marked, and long stretches between them are folded. `check` is what the reader came for. */
function drawSteps({ steps, findings = [], error }, parted, check) {
  const failures = findings.filter(({ status }) => status === "fail");
  failures.sort((a, b) => (b.check === check) - (a.check === check));
  const rows = steps.map((step, place) => {
    const failed = failures.filter(({ calls }) => calls?.includes(step.call)).map((failure) => failure.check);
    return drawStep(step, place, place === parted?.place, failed);
  });
  if (parted?.place === steps.length) rows.push(element("div", { class: "step parts" }, remark("it ends here")));
  const atFault = failures.flatMap((failure) => {
    const missing = (failure.missing ?? []).map((call) => drawMissingCall(call, failure.check));
    rows.push(...missing);
    return [...(failure.calls ?? []).map((number) => rows[steps.findIndex(({ call }) => call === number)]), ...missing];
  });
  // A failure that names no call is about what was said. Then other words in an earlier step explain nothing.
  const answer = failures.length ? rows[endOfTurn(steps, failures[0].reason)] : null;
  const opening = atFault.find(Boolean) ?? (parted?.inWords ? null : rows[parted?.place]) ?? answer ?? rows[parted?.place];
  opening?.classList.add("opens");

  const pane = element("div", { class: "text steps", tabindex: 0 });
  const matters = rows.map((row) => row === answer || row.matches(".parts, .at-fault, :has(mark)"));
  const isNear = (place) => matters.slice(Math.max(0, place - STEPS_AROUND), place + STEPS_AROUND + 1).includes(true);
  const isShown = (place) => isNear(place) || place === steps.length - 1;
  pane.append(...(matters.includes(true) ? foldedSteps(rows, isShown, pane) : rows));
  const failure = element("b", { class: "unsure ink" }, "The system gave an error. ");
  if (error) pane.prepend(element("div", { class: "words" }, failure, folded(error)));
  return pane;
}

/** The place of the last step of the turn that a reason begins with, or else of the whole transcript. */
function endOfTurn(steps, reason = "") {
  const starts = [...steps.keys()].filter((place) => steps[place].kind === "user");
  return (starts[reason.match(/^at turn (\d+),/)?.[1]] ?? steps.length) - 1;
}

function foldedSteps(rows, isShown, pane) {
  const stretches = [];
  rows.forEach((row, place) => {
    if (stretches.at(-1)?.shown === isShown(place)) stretches.at(-1).rows.push(row);
    else stretches.push({ shown: isShown(place), rows: [row] });
  });
  return stretches.flatMap(({ shown, rows }, place) => {
    if (shown || rows.length <= STEPS_AROUND) return rows;
    const click = (event) => {
      event.target.replaceWith(...rows);
      pane.focus({ preventScroll: true });
    };
    return element("button", { class: "fold", click }, `… ${number(rows.length)} ${place ? "more" : "earlier"} steps`);
  });
}

function drawMissingCall(call, check) {
  const header = element("div", {}, element("b", {}, "missing call"), element("em", {}, `fails ${check}`));
  return element("div", { class: "step call missing at-fault" }, header, element("div", { class: "words" }, folded(call)));
}

/** A call has an argument a line, and any of them may be the wrong one. */
function foldedLines(text) {
  return text.split("\n").map((line) => element("div", {}, folded(line)));
}

/** `failed` holds the checks that this step made fail. */
function drawStep({ kind, caption, text, call }, place, parts, failed) {
  const atFault = failed.length > 0;
  const flag = [atFault && `fails ${failed.join(", ")}`, parts && "the runs part here"].filter(Boolean).join(" · ");
  const title = [element("small", {}, `${place + 1} `), element("b", {}, withHits(caption))];
  if (call) title.push(element("small", {}, ` · call ${call}`));
  const body = kind === "call" ? foldedLines(text) : folded(text) || remark("empty");
  const words = element("div", { class: "words" }, body);
  const classes = { class: `step ${kind}${parts ? " parts" : ""}${atFault ? " at-fault" : ""}` };
  const header = [title, flag && element("em", {}, flag)];
  const isLongResult = kind === "result" && text.length > FOLD.characters / 2;
  if (!isLongResult) return element("div", classes, element("div", {}, ...header), words);
  const summary = element("summary", {}, ...header, element("span", {}, ` ${text.slice(0, between(text, FOLD.characters / 2))}`));
  return element("details", { ...classes, ...openOnHit(text) }, summary, words);
}
