const data = JSON.parse(document.getElementById("data").textContent);
const segments = data.segments;
const MOST_FOUND = 20;
const LOW_PERCENTILE = 10;
const LEGEND = `A red segment scores in the run's lowest ${LOW_PERCENTILE}%, and one with ✗ is labelled mispronounced.`;
const byId = (id) => document.getElementById(id);

function drawRoc(metric) {
  byId("roc").replaceChildren();
  const svg = add(byId("roc"), "svg", { viewBox: "0 0 300 290", role: "img", "aria-label": `ROC curve of ${metric.name}` });
  const x = (rate) => 45 + 245 * rate;
  const y = (rate) => 250 - 240 * rate;
  add(svg, "path", { d: `M${x(0)} ${y(1)}V${y(0)}H${x(1)}M${x(0)} ${y(0)}L${x(1)} ${y(1)}`, class: "axis" });
  for (const rate of [0, 0.5, 1]) {
    add(svg, "text", { x: x(rate), y: 265, "text-anchor": "middle" }, rate);
    add(svg, "text", { x: 40, y: y(rate) + 4, "text-anchor": "end" }, rate);
  }
  add(svg, "text", { x: x(0.5), y: 283, "text-anchor": "middle" }, "correct segments flagged");
  add(svg, "text", { transform: `translate(12 ${y(0.5)}) rotate(-90)`, "text-anchor": "middle" }, "errors found");
  add(svg, "polyline", { points: metric.roc.map(([a, b]) => `${x(a)},${y(b)}`).join(" "), class: "with" });
}

function drawPerPhone(metric) {
  const parent = byId("per-phone");
  parent.replaceChildren();
  for (const area of metric.phones.toSorted((a, b) => b.auroc - a.auroc)) {
    const [low, high] = area.interval;
    const line = add(parent, "div", { class: "area", title: `${low.toFixed(2)} to ${high.toFixed(2)}` });
    add(line, "span", {}, `${area.phone} (${area.errors})`);
    const scale = add(line, "span", { class: "scale" });
    add(scale, "i", { class: "interval", style: `left:${100 * low}%;width:${100 * (high - low)}%` });
    add(scale, "i", { class: "point", style: `left:${100 * area.auroc}%` });
    add(line, "span", {}, area.auroc.toFixed(2));
  }
}

function chooseMetric(name) {
  const metric = data.metrics.find((one) => one.name === name) ?? data.metrics[0];
  for (const row of byId("auroc").tBodies[0].rows) row.classList.toggle("chosen", row.dataset.metric === metric.name);
  byId("metric-name").textContent = `${metric.name}: ${metric.meaning}`;
  drawRoc(metric);
  drawPerPhone(metric);
}

// The best come first, and a second click turns the order round.
function sortBy(heading) {
  const body = byId("auroc").tBodies[0];
  const order = { ascending: -1, descending: 1 }[heading.ariaSort] ?? Number(heading.dataset.order ?? 1);
  for (const other of heading.parentNode.cells) other.ariaSort = null;
  heading.ariaSort = order > 0 ? "ascending" : "descending";
  const value = (row) => row.cells[heading.cellIndex].dataset.value;
  const known = [...body.rows].filter(value);
  known.sort((a, b) => order * (heading.cellIndex ? value(a) - value(b) : value(a).localeCompare(value(b))));
  body.prepend(...known);
}

function describe(row) {
  const own = data.pluggedIn.map((name) => `, ${name} ${segments[name][row]}`).join("");
  const heard = segments.heard ? ` Heard ${segments.heard[row]}.` : "";
  const label = { 0: " Labelled correct.", 1: " Labelled mispronounced." }[segments.label[row]] ?? "";
  const where = `${segments.phone[row]} in “${segments.word[row]}” at ${segments.start[row]} s`;
  return `${where}: score ${segments.score[row]}, percentile ${segments.percentile[row]}${own}.${heard}${label}`;
}

function drawUtterance(parent, index, marked, note) {
  const [name, speaker, text, first, last] = data.utterances[index];
  const media = data.media[marked];
  const rows = Array.from({ length: last - first }, (_, i) => first + i);
  const words = [...Map.groupBy(rows, (row) => segments.word_index[row]).values()];
  const isLow = (row) => segments.percentile[row] < LOW_PERCENTILE;
  const card = add(parent, "article", { class: "utterance" });
  add(add(card, "h3", {}, name), "span", { class: "note" }, ` ${speaker === name ? "" : `${speaker} · `}${text.slice(0, 300)}`);
  const line = add(card, "div", { class: "segments" });
  const said = add(card, "p", { role: "status" }, marked === undefined ? "" : `${note} ${describe(marked)}`);
  const more = media ? add(card, "details") : card;
  if (media) add(more, "summary", {}, "Spectrogram and trajectories");
  const detail = add(more, "div");

  function drawDetail(chosen) {
    detail.replaceChildren();
    if (!media || !more.open) return;
    const timed = (a, b) => ({ start: segments.start[a], end: segments.end[b] });
    const kind = (row) => (isLow(row) ? "flagged" : "") + (row === chosen ? " chosen" : "");
    const phones = rows.map((row) => ({ ...timed(row, row), text: segments.phone[row], kind: kind(row) }));
    const wholes = words.map((own) => ({ ...timed(own[0], own.at(-1)), text: segments.word[own[0]], kind: "whole" }));
    if (media.picture) drawSpectrogram(add(detail, "div"), media.picture, phones, wholes, segments.start[chosen]);
    else add(detail, "p", { class: "note" }, "The audio file is no longer where the run found it.");
    if (!media.signals[chosen]) return;
    drawTrajectories(detail, media.signals[chosen], data.times);
    add(detail, "p", { class: "note" }, "Solid: with the text. Dashed: without it.");
  }

  let chosen = marked;
  more.ontoggle = () => drawDetail(chosen);
  for (const own of words) {
    const group = add(line, "span", { class: "group" });
    add(group, "span", { class: "spelling" }, segments.word[own[0]]);
    for (const row of own) {
      const kind = `phone${isLow(row) ? " flagged" : ""}${row === marked ? " marked" : ""}`;
      const label = segments.phone[row] + (segments.label[row] === 1 ? " ✗" : "");
      add(group, "button", { class: kind, "aria-label": describe(row) }, label).onclick = () => {
        said.textContent = describe((chosen = row));
        drawDetail(row);
        const offset = media?.picture?.start;
        if (media?.sound) player.play(media.sound, segments.start[row] - offset, segments.end[row] - offset);
      };
    }
  }
}

const searchable = data.utterances.map((utterance) => utterance.slice(0, 3).join("\n").toLowerCase());

function search(query) {
  const wanted = query.trim().toLowerCase();
  const terms = wanted.split(/\s+/);
  const found = wanted ? [...searchable.keys()].filter((i) => terms.every((term) => searchable[i].includes(term))) : [];
  const closeness = (i) => searchable[i].split("\n").includes(wanted) + searchable[i].includes(wanted);
  const shown = found.map((i) => [i, closeness(i)]).sort((a, b) => b[1] - a[1]).slice(0, MOST_FOUND);
  const cut = found.length > MOST_FOUND ? ` The first ${MOST_FOUND} are shown; add a word to narrow them.` : "";
  byId("found-count").textContent = wanted && `${found.length.toLocaleString("en")} found.${cut} ${found.length ? LEGEND : ""}`;
  byId("found").replaceChildren();
  for (const [index] of shown) drawUtterance(byId("found"), index);
}

byId("search").oninput = (event) => search(event.target.value);
if (data.metrics.length) {
  const table = byId("auroc");
  for (const heading of table.tHead.rows[0].cells) heading.onclick = () => sortBy(heading);
  for (const row of table.tBodies[0].rows) row.onclick = () => chooseMetric(row.dataset.metric);
  sortBy(table.tHead.rows[0].cells[1]);
  chooseMetric(data.first);
}
for (const list of data.lists) {
  const section = add(byId("lists"), "section");
  add(section, "h2", {}, list.title);
  add(section, "p", { class: "note" }, `${list.meaning} The segment in question has a dark frame. ${LEGEND}`);
  for (const entry of list.entries) drawUtterance(section, entry.utterance, entry.row, entry.note);
}
