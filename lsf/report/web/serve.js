const byId = (id) => document.getElementById(id);
// A browser's own clean-up of the sound would blur the phones.
const UNPROCESSED = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
let audio = null;
let recorder = null;
let newest = 0;

function say(status, fault = "") {
  byId("status").textContent = status;
  byId("fault").textContent = fault;
  byId("fault").hidden = !fault;
}

async function score(file) {
  audio = file;
  byId("again").hidden = false;
  if (!byId("form").reportValidity()) return;
  const request = ++newest;
  const body = new FormData();
  body.set("text", byId("text").value);
  body.set("audio", audio);
  player.stop();
  byId("result").replaceChildren();
  say("Listening…");
  try {
    const response = await fetch("report", { method: "POST", body });
    const answer = await response.text();
    if (request !== newest) return;
    if (!response.ok) return say("", `That could not be scored: ${JSON.parse(answer).detail}`);
    const main = new DOMParser().parseFromString(answer, "text/html").querySelector("main");
    byId("result").append(main);
    showRecording(main);
    main.querySelector("h1").focus();
    say("");
  } catch {
    say("", "lsf did not answer. Is it still running, and is the file within its size limit?");
  }
}

async function record() {
  if (recorder) return recorder.stop();
  if (!navigator.mediaDevices) return say("", "A browser records only from localhost or over https. Choose a file instead.");
  let stream;
  try {
    stream = await navigator.mediaDevices.getUserMedia({ audio: UNPROCESSED });
  } catch (error) {
    return say("", `The microphone could not be opened (${error.message}).`);
  }
  const chunks = [];
  recorder = new MediaRecorder(stream);
  recorder.ondataavailable = (event) => chunks.push(event.data);
  recorder.onstop = () => {
    for (const track of stream.getTracks()) track.stop();
    recorder = null;
    byId("record").textContent = "● Record";
    score(new File(chunks, "recording"));
  };
  player.stop();
  recorder.start();
  byId("record").textContent = "■ Stop and score";
  say("Recording. Read the sentence now.");
}

byId("record").onclick = record;
byId("file").onchange = (event) => event.target.files.length && score(event.target.files[0]);
byId("form").onsubmit = (event) => {
  event.preventDefault();
  if (audio) score(audio);
};
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  score(event.dataTransfer.files[0]);
};
