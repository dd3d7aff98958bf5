// One case in full, from an Entry of entries.py.

const SIGNS = { pass: "✓", fail: "✕", error: "!", measured: "#", skipped: "–" };
const FOLD = { characters: 260, lines: 3 };

/**
 * `brief` leaves out what the first look does not need. `repeats` are those that the reader chose, one for each side,
 * and `onPick` hears of a new choice. The rest is what the reader came for.
 */
function drawEntry(entry, { brief = false, repeats = [], onPick, ...sought } = {}) {
  const blocks = entry.blocks.filter(({ title }) => !brief || ["Input", "Expected", "Expected calls"].includes(title));
  const tags = entry.tags.length && !brief ? [{ title: "Tags", texts: [["", entry.tags.join(", ")]] }] : [];
  const answers = element("div", { class: "answers" });
  const isEarlier = (place) => !entry.variants && entry.sides.length === 2 && !place;
  const chosen = entry.sides.map((side, place) =>
    side.answers[repeats[place]] ? repeats[place] : firstRepeat(side, isEarlier(place), sought),
  );
  const choose = (place, repeat) => {
    chosen[place] = repeat;
    onPick?.(chosen);
    answers.replaceChildren(...drawAnswers(entry, chosen, choose, brief, sought.check));
    scrollToSought(answers);
    answers.querySelectorAll(".side")[place].querySelector("[aria-pressed=true]").focus();
  };
  answers.append(...drawAnswers(entry, chosen, choose, brief, sought.check));
  const note = entry.note && element("p", { class: "unsure ink" }, entry.note);
  const [input, ...others] = [...blocks, ...tags].map(drawBlock);
  const pictures = drawPictures(entry.pictures);
  // An image stands beside the rest, so that a scan can be read together with the answer and its verdicts.
  const drawn = entry.pictures?.some(isImage)
    ? element("div", { class: "entry pictured" }, pictures, element("div", { class: "beside" }, note, input, others, answers))
    : element("div", { class: "entry" }, note, input, pictures, others, answers);
  scrollToSought(drawn);
  return drawn;
}

const isImage = ({ url }) => url?.startsWith("data:image/");

function drawPictures(pictures = []) {
  const figures = pictures.map(({ file, url, missing }) => {
    const click = ({ currentTarget }) => (currentTarget.ariaPressed = currentTarget.ariaPressed !== "true");
    const zoom = { "aria-pressed": false, title: "Enlarge or shrink", click };
    const name = url ? element("a", { href: url, download: file.split("/").at(-1) }, file) : [`${file} `, remark(missing)];
    const image = isImage({ url }) && element("button", zoom, element("img", { src: url, alt: file }));
    return element("figure", {}, image, element("figcaption", {}, name));
  });
  const body = element("div", { class: "pictures" }, figures);
  return figures.length && element("div", { class: "block" }, element("b", {}, "Attachments"), body);
}

/** The repeat to open on: one that fits the filter, and on the earlier side one that it contrasts with. */
function firstRepeat({ answers }, isEarlier, { show, among, check, isHit }) {
  const isFix = show === "fixed";
  const sign = isEarlier === isFix ? -1 : 1;
  const wanted = sign > 0 ? ["pass"] : ["fail", "error"];
  const merits = answers.map((answer) => [
    Boolean(answer.among?.includes(among)),
    Boolean(check ? answer.marks?.[show]?.includes(check) : answer.marks?.[show]),
    Boolean(isHit?.(answer)) && !["broke", "fixed"].includes(show),
    sign * answer.levels?.[check] || (answer.levels?.[check] === 0 ? 0 : -Number.MAX_VALUE),
    ...wanted.map((status) => statusOf(answer, check) === status),
  ]);
  const byMerit = (a, b) => merits[b].map((merit, place) => merit - merits[a][place]).find(Boolean) ?? 0;
  return [...answers.keys()].sort(byMerit)[0] ?? 0;
}

function statusOf({ findings = [], error, marks, levels }, check = "") {
  if (error !== undefined) return "error";
  if (["score.over", "score.under"].includes(check) && !findings.some(({ status }) => status === "error")) {
    if (marks?.failed?.includes(check) || levels?.[check] < 0) return "fail";
    if (marks || levels) return "pass";
  }
  const names = [check, check.replace(/\.(rate|errors)$/, ""), check.startsWith("score.") && "score"];
  const name = names.find((each) => findings.some((finding) => finding.check === each));
  const asked = findings.filter((finding) => finding.check === name);
  const statuses = (asked.length ? asked : findings).map((finding) => finding.status);
  return ["fail", "error", "pass", "measured"].find((status) => statuses.includes(status)) ?? "skipped";
}

function drawBlock({ title, texts }) {
  const fold = title === "Expected calls" ? foldedLines : folded;
  const lines = texts.map(([caption, text]) => [
    caption && element("code", {}, withHits(caption)),
    element("div", { class: `words ${caption ? "" : "alone"} ${fontOf(text)}` }, text ? fold(text) : remark("empty")),
  ]);
  const body = element("div", { class: "texts" }, lines.length ? lines : remark("none"));
  return element("div", { class: "block" }, element("b", {}, title), body);
}

function drawAnswers({ sides, variants }, chosen, choose, brief, check) {
  const answers = sides.map((side, place) => side.answers[chosen[place]]);
  const hasSteps = answers.some(({ steps }) => steps);
  const stepsCompared = answers.length === 2 && answers.every(({ steps }) => steps);
  const parted = stepsCompared ? parting(answers.map(({ steps }) => steps)) : null;
  const compared = answers.length === 2 && !hasSteps && answers.every(({ text }) => text !== undefined);
  const marked = compared ? difference(answers[0].text, answers[1].text) : null;
  const panes = sides.map((side, place) => {
    const answer = answers[place];
    const repeats = side.answers.length > 1 && drawRepeats(side, chosen[place], check, (repeat) => choose(place, repeat));
    const header = element("header", {}, element("b", {}, side.title), repeats);
    const text = answer.steps ? drawSteps(answer, parted, check) : drawText(answer, marked?.[place], place ? "ins" : "del");
    const faults = variants && drawFindings([side], [answer], true);
    const own = faults && element("div", { class: "text" }, faults);
    return element("div", { class: "side" }, header, text, own, answer.facts && element("small", {}, answer.facts));
  });
  const findings = !variants && drawFindings(sides, answers, brief);
  return [
    hasSteps && findings, // a transcript is long, and the reasons say where in it to look
    element("div", { class: "sides" }, panes),
    stepsCompared && drawParting(parted),
    compared && drawLegend(sides, answers, marked),
    !hasSteps && findings,
    ...(brief || variants ? [] : (answers.at(-1).blocks ?? []).map(drawBlock)),
  ].filter(Boolean);
}

function drawRepeats(side, chosen, check, choose) {
  const buttons = side.answers.map((answer, repeat) => {
    const status = statusOf(answer, check);
    const about = { "aria-pressed": repeat === chosen, "aria-label": `Repeat ${repeat + 1}: ${status}` };
    return element("button", { ...about, click: () => choose(repeat) }, `${repeat + 1} ${SIGNS[status]}`);
  });
  const label = element("small", {}, "repeat\u00a0");
  return element("div", { class: "choices", role: "group", "aria-label": "Repeats" }, label, buttons);
}

function drawText({ text, error, score }, marked, mark) {
  const pane = (...children) => element("div", { class: `text words ${fontOf(text)}` }, ...children);
  if (error !== undefined) return pane(element("b", { class: "unsure ink" }, "The system gave an error. "), folded(error));
  const scored = score && element("div", {}, element("b", {}, `Score ${score}`));
  if (text === undefined) return pane(scored || remark("no text was kept"));
  if (!text.trim()) return pane(scored, remark("empty"));
  const hits = hitsIn(text); // one may reach across words that differ and words that do not
  let end = 0;
  const pieces = (marked ?? [{ text }]).map((stretch) => {
    const own = hitsBetween(hits, end, (end += stretch.text.length));
    if (!stretch.changed) return element("span", {}, folded(stretch.text, own));
    const words = stretch.text.trimEnd();
    return [element(mark, {}, folded(words, own)), stretch.text.slice(words.length)];
  });
  return pane(scored, pieces);
}

function drawLegend(sides, answers, marked) {
  const legend = (...children) => element("div", { class: "legend" }, ...children);
  if (!marked.flat().some((stretch) => stretch.changed)) {
    if (answers[0].text !== answers[1].text) return legend("Only the spacing differs.");
    return legend(answers.some(({ clipped }) => clipped) ? "The parts shown are the same." : "The texts are the same.");
  }
  const [before, after] = sides.map(({ title }) => title);
  return legend(
    element("span", {}, "Words that differ: ", element("del", {}, before), " ", element("ins", {}, after)),
    element("label", {}, element("input", { type: "checkbox", checked: "" }), " Mark differences"),
  );
}

function drawFindings(sides, answers, brief) {
  const rank = ({ status }) => ["fail", "error", "pass", "measured", "skipped"].indexOf(status);
  const moved = ({ check, value }) => answers[0].findings?.some((was) => was.check === check && was.value !== value);
  const findings = (answers.at(-1).findings ?? []).filter((finding) => !brief || rank(finding) < 2 || moved(finding));
  if (!findings.length) return null;
  const earlier = answers.length === 2 && answers[0].findings;
  const rows = findings.sort((a, b) => rank(a) - rank(b)).map((finding) => {
    const { check, reason, raw } = finding;
    const said = raw ? withHits(raw) : remark("empty");
    const reply = element("details", openOnHit(raw ?? ""), element("summary", {}, "The judge’s reply"), said);
    return element(
      "tr",
      {},
      element("th", { scope: "row" }, check),
      earlier && drawStatus(earlier.find((found) => found.check === check)),
      drawStatus(finding),
      element("td", { class: "words" }, reason && folded(reason), raw !== undefined && reply),
    );
  });
  const headings = ["Check", ...(earlier ? sides.map(({ title }) => title) : ["Verdict"]), "Reason"];
  const head = element("tr", {}, headings.map((heading) => element("th", { scope: "col" }, heading)));
  return element("table", { class: "findings" }, element("thead", {}, head), element("tbody", {}, rows));
}

function drawStatus(finding) {
  if (!finding) return element("td", { class: "quiet" }, "not run");
  return element("td", { class: `ink ${finding.status}` }, `${SIGNS[finding.status]} ${finding.value ?? finding.status}`);
}

function remark(text) {
  return element("i", { class: "quiet" }, `(${text})`);
}

/** A fence, JSON, or lines that are indented and are no list. */
const fontOf = (text = "") => (/^\s*```|^\s*[[{]\s*["[{]|[:{(]\n(\t| {2,})[^-*•\d\s]/m.test(text) ? "code" : "");

const CHARACTERS = new Intl.Segmenter();

/** The nearest place, at or before this one, that is not inside an emoji or a letter with its accents. */
function between(text, place) {
  return place <= 0 ? 0 : (CHARACTERS.segment(text).containing(place)?.index ?? text.length);
}

/** A user's text, with the hits of a search marked and never folded away. */
function folded(text, hits = hitsIn(text)) {
  return withHits(text, hits, foldedMiddle);
}

/** A long stretch shows its two ends, with the middle behind a button. */
function foldedMiddle(text) {
  if (text.length < FOLD.characters) return text;
  const [end, start] = [FOLD.characters, text.length - FOLD.characters].map((place) => between(text, place));
  const head = text.slice(0, end).split("\n").slice(0, FOLD.lines).join("\n").replace(/\s+\S{0,30}$/, "");
  const tail = text.slice(start).split("\n").slice(-FOLD.lines).join("\n").replace(/^\S{0,30}\s+/, "");
  const middle = text.slice(head.length, text.length - tail.length);
  if (middle.length < FOLD.characters) return text;
  const whole = element("span", { tabindex: -1 });
  const click = () => {
    whole.replaceChildren(text);
    whole.focus({ preventScroll: true });
  };
  whole.append(head, element("button", { class: "fold", click }, `… ${number(middle.length)} more characters`), tail);
  return whole;
}
