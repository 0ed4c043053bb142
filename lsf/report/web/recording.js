// Brings a recording's page to life. The words and the advice are in its HTML already.
function showRecording(main) {
  const data = JSON.parse(main.querySelector(".data").textContent);
  const buttons = [...main.querySelectorAll(".sentence > .word")];
  const errors = [...main.querySelectorAll(".fixes button")].map((link) => Number(link.dataset.item));
  const playAll = main.querySelector(".play-all");
  const panel = document.createElement("section");
  panel.className = "panel";
  let chosen = -1;
  let playingAll = false;
  player.decoded.clear();

  function drawDetails(item, phone) {
    const picture = data.pictures.findLast((one) => one.start <= item.start);
    const kind = (one) => (one.flagged ? "flagged" : "") + (one === phone ? " chosen" : "");
    const phones = data.items.flatMap((one) => one.phones).map((one) => ({ ...one, text: one.phone, kind: kind(one) }));
    const words = data.items.map((one) => ({ ...one, kind: "whole" }));
    drawSpectrogram(main.querySelector(".spectrogram"), picture, phones, words, item.start);
    const parent = main.querySelector(".trajectories");
    parent.replaceChildren();
    if (!phone || item.kind === "omitted") return add(parent, "p", {}, "Choose a word that was read.");
    add(parent, "p", {}, `The sound ${phone.phone} /${phone.ipa}/ in “${item.text}”:`);
    drawTrajectories(parent, phone.signals, data.times);
  }

  const worst = (item) => item.phones.toSorted((a, b) => a.score - b.score)[0];

  function fillPanel(item) {
    panel.replaceChildren();
    panel.ariaLabel = `The sounds of ${item.text}`;
    const head = add(panel, "p", { id: "advice" });
    add(head, "strong", {}, item.text);
    head.append(`: ${item.advice || "correct"}.${item.guessed ? " Its pronunciation is a guess." : ""}`);
    const row = add(panel, "div", { class: "actions" });
    if (item.kind !== "omitted") {
      add(row, "button", { class: "play-word" }, "▶ Play").onclick = () => player.play(data.sound, item.start, item.end);
      for (const phone of item.phones) {
        const label = `${phone.letters} /${phone.ipa}/, score ${phone.score}, ${phone.verdict}`;
        const button = add(row, "button", { class: phone.flagged ? "phone flagged" : "phone", "aria-label": label, title: label });
        add(button, "b", {}, phone.letters || "·");
        add(button, "small", {}, `/${phone.ipa}/ ${phone.score}`);
        button.onclick = () => {
          drawDetails(item, phone);
          player.play(data.sound, phone.start, phone.end);
        };
      }
    }
    if (errors.length) add(row, "button", { class: "next-error" }, "Next error").onclick = nextError;
    add(row, "button", {}, "Close").onclick = close;
  }

  // The panel follows its word in the document, so that Tab leads from a word to its sounds.
  function choose(index) {
    const item = data.items[index];
    buttons[chosen]?.removeAttribute("aria-describedby");
    chosen = index;
    fillPanel(item);
    buttons[index].after(panel);
    buttons[index].setAttribute("aria-describedby", "advice");
    buttons[index].focus({ preventScroll: true });
    buttons[index].scrollIntoView({ block: "nearest" });
    drawDetails(item, worst(item));
    player.play(data.sound, item.start, item.end);
  }

  function close() {
    buttons[chosen].focus();
    buttons[chosen].removeAttribute("aria-describedby");
    panel.remove();
  }

  function nextError() {
    if (errors.length) choose(errors.find((index) => index > chosen) ?? errors[0]);
  }

  playAll.onclick = async () => {
    if (playingAll) return player.stop();
    playingAll = true;
    playAll.textContent = "■ Stop";
    await player.play(data.sound);
    playingAll = false;
    playAll.textContent = "▶ Play the recording";
  };
  main.querySelector(".next-error")?.addEventListener("click", nextError);
  for (const button of main.querySelectorAll("[data-item]")) button.onclick = () => choose(Number(button.dataset.item));
  main.onkeydown = (event) => {
    const place = buttons.indexOf(document.activeElement);
    const step = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "n") nextError();
    if (event.key === "Escape" && panel.isConnected) close();
    if (step && place >= 0) buttons[place + step]?.focus();
  };

  const first = data.items.find((item) => item.kind === "mispronounced") ?? data.items.find((item) => item.kind === "none");
  drawDetails(first, worst(first));
}
