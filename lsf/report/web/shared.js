// What the pages share: building elements, playing sound, and drawing spectrograms and trajectories.
const SVG = "http://www.w3.org/2000/svg";
const SOUND_RATE = 16000;
const PIXELS_PER_SECOND = 380;
const SIGNALS = {
  cosine: ["cosine", "1 is a straight path"],
  trace: ["trace", "how fast the flow spreads or gathers paths"],
  alpha: ["α", "how alike neighbouring frames respond"],
  beta: ["β", "how alike successive steps respond"],
  speed: ["speed", "how fast the sound moves"],
};

function add(parent, tag, attributes = {}, text = "") {
  const child = document.createElementNS(tag === "svg" ? SVG : parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) child.setAttribute(name, value);
  child.textContent = text;
  return parent.appendChild(child);
}

const player = {
  context: null,
  source: null,
  decoded: new Map(),

  // Plays a stretch of a FLAC file that is given in base 64, and resolves when it has ended.
  async play(sound, start = 0, end = Infinity) {
    this.context ??= new AudioContext({ sampleRate: SOUND_RATE });
    if (!this.decoded.has(sound)) {
      const bytes = Uint8Array.from(atob(sound), (character) => character.charCodeAt(0));
      this.decoded.set(sound, this.context.decodeAudioData(bytes.buffer));
    }
    const buffer = await this.decoded.get(sound);
    this.stop();
    const seconds = Math.min(end, buffer.duration) - start;
    if (seconds <= 0) return;
    this.source = new AudioBufferSourceNode(this.context, { buffer });
    this.source.connect(this.context.destination);
    this.source.start(0, Math.max(start, 0), seconds);
    await new Promise((resolve) => (this.source.onended = resolve));
  },

  stop() {
    this.source?.stop();
    this.source = null;
  },
};

// Each label takes the first line on which it covers no other. Returns the number of lines.
function placeLabels(strip, labels, top, left) {
  const ends = [];
  for (const label of labels) {
    const element = add(strip, "span", { class: `label ${label.kind}` }, label.text);
    const x = left(label.start);
    let line = ends.findIndex((end) => end <= x);
    if (line < 0) line = ends.length;
    ends[line] = x + element.offsetWidth + 1;
    element.style.cssText = `left:${x}px;top:${top + 19 * line}px`;
  }
  return ends.length;
}

// Phones and words have a text, a start, an end and a kind, which is their class.
function drawSpectrogram(parent, picture, phones, words, focus) {
  parent.replaceChildren();
  const left = (time) => (time - picture.start) * PIXELS_PER_SECOND;
  const shown = (all) =>
    all
      .filter((one) => one.end > one.start && one.start >= picture.start && one.start < picture.end)
      .sort((a, b) => a.start - b.start);
  const scroll = add(parent, "div", { class: "scroll", tabindex: 0, role: "group", "aria-label": "Spectrogram" });
  const strip = add(scroll, "div", { class: "strip", style: `width:${left(picture.end)}px` });
  add(strip, "img", { src: picture.image, alt: "" });
  for (const phone of shown(phones)) {
    const style = `left:${left(phone.start)}px;width:${left(phone.end) - left(phone.start)}px`;
    add(strip, "span", { class: `span ${phone.kind}`, style });
  }
  const wordsTop = 134 + 19 * placeLabels(strip, shown(phones), 132, left);
  strip.style.height = `${wordsTop + 4 + 19 * placeLabels(strip, shown(words), wordsTop, left)}px`;
  scroll.scrollLeft = left(focus) - scroll.clientWidth / 2;
}

function drawTrajectories(parent, signals, times) {
  const charts = add(parent, "div", { class: "charts" });
  for (const name of Object.keys(SIGNALS).filter((name) => name in signals).slice(0, 4)) {
    const [title, meaning] = SIGNALS[name];
    const figure = add(charts, "figure");
    add(add(figure, "figcaption", {}, title), "span", { class: "note" }, `: ${meaning}`);
    const svg = add(figure, "svg", { viewBox: "0 0 260 130", role: "img", "aria-label": title });
    const both = [...signals[name], ...signals[`${name}_null`]];
    const low = Math.min(...both);
    const high = Math.max(...both);
    const x = (time) => 50 + 200 * time;
    const y = (value) => 105 - (95 * (value - low)) / (high - low || 1);
    add(svg, "path", { d: "M50 6V108H250", class: "axis" });
    for (const value of [low, high]) add(svg, "text", { x: 46, y: y(value) + 4, "text-anchor": "end" }, value.toPrecision(3));
    add(svg, "text", { x: 50, y: 123 }, "noise");
    add(svg, "text", { x: 250, y: 123, "text-anchor": "end" }, "speech");
    for (const [key, kind] of [[`${name}_null`, "without"], [name, "with"]]) {
      const points = signals[key].map((value, i) => `${x(times[name][i])},${y(value)}`).join(" ");
      add(svg, "polyline", { points, class: kind });
    }
  }
}
