// The words that were searched for, wherever they stand in an open case.

let searched = null;

function searchFor(words) {
  const longestFirst = [...words].sort((a, b) => b.length - a.length);
  const escaped = longestFirst.map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  searched = words.length ? new RegExp(escaped.join("|"), "giu") : null;
}

/** Each as `[start, end]`. */
function hitsIn(text) {
  return searched ? Array.from(text.matchAll(searched), (hit) => [hit.index, hit.index + hit[0].length]) : [];
}

/** Those that reach into a stretch of their text, counted from its start. */
function hitsBetween(hits, from, to) {
  const inside = hits.filter(([start, end]) => start < to && end > from);
  return inside.map(([start, end]) => [Math.max(start, from) - from, Math.min(end, to) - from]);
}

/** The text with its hits marked. `draw` makes what lies between them. */
function withHits(text, hits = hitsIn(text), draw = (stretch) => stretch) {
  if (!hits.length) return draw(text);
  const pieces = hits.map(([start, end], place) => [
    draw(text.slice(hits[place - 1]?.[1] ?? 0, start)),
    element("mark", {}, text.slice(start, end)),
  ]);
  return element("span", {}, pieces, draw(text.slice(hits.at(-1)[1])));
}

/** Attributes for a `details` element that holds this text. */
const openOnHit = (text) => (hitsIn(text).length ? { open: "" } : {});

/** Once they are on the page, scrolls each box of text to its first hit, or else to the step that it opens on. */
function scrollToSought(drawn) {
  queueMicrotask(() => {
    for (const box of drawn.querySelectorAll(".text, .texts")) {
      const sought = box.querySelector("mark") ?? box.querySelector(".opens");
      if (!sought) continue;
      const [inner, outer] = [sought, box].map((each) => each.getBoundingClientRect());
      if (inner.bottom > outer.bottom) box.scrollTop += inner.top - outer.top - outer.height / 4;
    }
  });
}
