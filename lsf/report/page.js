const data = JSON.parse(document.getElementById("data").textContent);
const TITLES = { trace: "trace", cosine: "cosine", alpha: "α, spatial coherence", beta: "β, temporal consistency", speed: "speed" };
const RATE = 16000, PIXELS_PER_SECOND = 260;
let speaker;

function add(parent, tag, attributes = {}, text = "") {
  const space = tag === "svg" ? "http://www.w3.org/2000/svg" : parent.namespaceURI;
  const child = parent.appendChild(document.createElementNS(space, tag));
  for (const [name, value] of Object.entries(attributes)) child.setAttribute(name, value);
  child.textContent = text;
  return child;
}

function play(utterance, phone) {
  const bytes = Uint8Array.from(atob(utterance.pcm), (c) => c.charCodeAt(0));
  const [first, last] = [phone.start, phone.end].map((t) => Math.max(0, Math.round((t - utterance.start) * RATE)));
  const samples = Float32Array.from(new Int16Array(bytes.buffer).subarray(first, last), (s) => s / 32768);
  if (!samples.length) return;
  speaker ??= new AudioContext();
  const buffer = speaker.createBuffer(1, samples.length, RATE);
  buffer.copyToChannel(samples, 0);
  const source = new AudioBufferSourceNode(speaker, { buffer });
  source.connect(speaker.destination);
  source.start();
}

function chart(parent, title, times, given, without) {
  const svg = add(parent, "svg", { viewBox: "0 0 270 150", role: "img", "aria-label": title });
  const low = Math.min(...given, ...without), high = Math.max(...given, ...without);
  const x = (t) => 50 + 210 * t, y = (v) => 125 - (100 * (v - low)) / (high - low || 1);
  add(svg, "text", { x: 50, y: 14, "font-weight": "bold" }, title);
  add(svg, "path", { d: "M50 22V128H260", fill: "none", stroke: "#aab" });
  for (const v of [low, high]) add(svg, "text", { x: 46, y: y(v) + 4, "text-anchor": "end" }, v.toPrecision(3));
  add(svg, "text", { x: 50, y: 143 }, "noise");
  add(svg, "text", { x: 260, y: 143, "text-anchor": "end" }, "data");
  for (const [values, stroke, dashes] of [[without, "#888", "4 3"], [given, "#2166ac", "none"]]) {
    const points = values.map((v, i) => `${x(times[i])},${y(v)}`).join(" ");
    add(svg, "polyline", { points, stroke, fill: "none", "stroke-width": 2, "stroke-dasharray": dashes });
  }
}

function explain(detail, phone) {
  detail.replaceChildren();
  add(detail, "p", {}, `${phone.phone} in “${phone.word}”: ${phone.note}`);
  const charts = add(detail, "div", { class: "charts" });
  for (const name of Object.keys(TITLES).filter((name) => name in phone.signals).slice(0, 4))
    chart(charts, TITLES[name], data.times[name], phone.signals[name], phone.signals[`${name}_null`]);
  add(detail, "p", { class: "note" }, "Solid: with the text. Dashed: without it.");
}

function draw(parent, utterance) {
  add(add(parent, "h3", {}, `${utterance.title} `), "span", {}, utterance.text);
  const seconds = utterance.end - utterance.start, percent = (t) => `${(100 * t) / seconds}%`;
  const strip = add(add(parent, "div", { class: "scroll" }), "div", { class: "strip", style: `width:${seconds * PIXELS_PER_SECOND}px` });
  if (utterance.picture) add(strip, "img", { src: utterance.picture, alt: "spectrogram" });
  else add(strip, "span", { class: "note" }, "The audio file is no longer where the run found it.");
  const detail = add(parent, "div", { class: "detail" });
  utterance.phones.forEach((phone, i) => {
    const left = `left:${percent(phone.start - utterance.start)}`, colour = `hsl(${8 + 190 * phone.goodness ** 2} 75% 66%)`;
    const style = `${left};width:${percent(phone.end - phone.start)};--colour:${colour}`;
    const button = add(strip, "button", { class: phone.flagged ? "phone flagged" : "phone", style, title: `${phone.phone}: ${phone.note}` }, phone.phone);
    if (phone.word !== utterance.phones[i - 1]?.word) add(strip, "span", { class: "word", style: left }, phone.word);
    button.onclick = () => {
      strip.querySelector(".chosen")?.classList.remove("chosen");
      button.classList.add("chosen");
      explain(detail, phone);
      if (utterance.pcm) play(utterance, phone);
    };
  });
}

for (const [title, utterances] of data.lists) {
  const section = add(document.getElementById("lists"), "section");
  add(section, "h2", {}, title);
  add(section, "p", { class: "note" }, `Red is a low score and blue a high one; a dark bar means ${data.mark}. Click a phone.`);
  for (const utterance of utterances) draw(section, utterance);
}
