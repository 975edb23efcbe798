// Makes the cards act as one player with one zoom, and reports a slider only once it has settled.
(() => {
  const DRAG_PAUSE_MS = 300;
  const TYPING_PAUSE_MS = 1000;
  const all = (selector) => [...document.querySelectorAll(`#cards ${selector}`)];
  const playerOf = (element) => element.closest(".card")?.querySelector("audio");

  document.documentElement.classList.toggle("insecure", !window.isSecureContext);

  // Listening. Gradio replaces players as results change, so the position is kept here.
  let listening = {};
  let zoom = {};
  const current = () => document.querySelector(`#${CSS.escape(listening.card ?? "-")} audio`);

  function play(audio) {
    // Refused only if another player takes over first.
    audio.play().catch(() => {});
  }

  function onPlayer(type, handler) {
    const listener = ({ target }) => target.matches?.("#cards audio") && handler(target);
    document.addEventListener(type, listener, true);
  }

  onPlayer("play", (audio) => {
    const previous = current();
    if (previous !== audio) {
      if (previous && !previous.paused) listening.time = previous.currentTime;
      audio.currentTime = listening.time;
      listening.card = audio.closest(".card").id;
      previous?.pause();
    }
    listening.playing = true;
    all(".card").forEach((card) => card.toggleAttribute("data-heard", card.id === listening.card));
    followPlayback();
  });

  onPlayer("pause", (audio) => {
    if (audio !== current()) return;
    Object.assign(listening, { playing: false, time: audio.ended ? 0 : audio.currentTime });
    drawPlayheads();
  });

  onPlayer("timeupdate", (audio) => {
    if (audio === current() && !audio.paused) listening.time = audio.currentTime;
  });

  onPlayer("seeking", (audio) => {
    listening.time = audio.currentTime;
    if (audio !== current() && current()) current().currentTime = audio.currentTime;
    drawPlayheads();
  });

  onPlayer("loadedmetadata", (audio) => {
    if (audio !== current()) return;
    audio.currentTime = listening.time;
    if (listening.playing) play(audio);
  });

  document.addEventListener("keydown", (event) => {
    const typing = event.target.matches("textarea, input:not([type=range], [type=checkbox], [type=radio])");
    if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
    const audio = all("audio").filter((each) => each.checkVisibility())[event.key - 1];
    if (audio) audio.paused ? play(audio) : audio.pause();
  });

  let frame;
  function followPlayback() {
    cancelAnimationFrame(frame);
    const audio = current();
    if (!audio || audio.paused) return;
    listening.time = audio.currentTime;
    drawPlayheads();
    frame = requestAnimationFrame(followPlayback);
  }

  // Plots.
  const linked = new WeakSet();
  const plots = () => all(".js-plotly-plot").filter((plot) => linked.has(plot));

  function drawPlayheads() {
    for (const plot of plots()) {
      const [from, to] = plot.layout.xaxis.range;
      const place = (listening.start + listening.time - from) / (to - from);
      plot.style.setProperty("--playhead", listening.time && place >= 0 && place <= 1 ? place : -9);
    }
  }

  function shareZoom(source) {
    const wanted = {};
    for (const axis of ["xaxis", "yaxis"]) {
      const { autorange, range } = source.layout[axis];
      Object.assign(wanted, autorange ? { [`${axis}.autorange`]: true } : { [`${axis}.range`]: [...range] });
    }
    zoom = wanted;
    plots().filter((plot) => plot !== source).forEach(applyZoom);
  }

  // Unlike `relayout`, `update` raises no relayout event, which would bounce back.
  const applyZoom = (plot) => Plotly.update(plot, {}, structuredClone(zoom)).then(drawPlayheads);

  function link(plot) {
    linked.add(plot);
    plot.on("plotly_relayout", (change) => {
      if (Object.keys(change).some((key) => key.includes("axis"))) shareZoom(plot);
    });
    plot.on("plotly_click", ({ points }) => {
      const audio = playerOf(plot);
      audio.currentTime = listening.time = points[0].x - listening.start;
      if (current()) current().currentTime = listening.time;
      play(audio);
    });
    // On a touch screen a drag must scroll the page, until the plot's own zoom button is pressed.
    if (matchMedia("(pointer: coarse)").matches) Plotly.relayout(plot, { dragmode: false });
    if (Object.keys(zoom).length) applyZoom(plot);
  }

  // On a phone, results and complaints appear below the controls, out of sight.
  let lastProblem;
  function revealProblem() {
    const problem = document.querySelector("#notice .problem");
    if (problem?.textContent !== lastProblem) problem?.scrollIntoView({ block: "nearest" });
    lastProblem = problem?.textContent;
  }

  document.addEventListener("click", ({ target }) => {
    const results = target.closest("#run") && document.querySelector("#results");
    if (results?.getBoundingClientRect().top > target.getBoundingClientRect().top) results.scrollIntoView();
  });

  new MutationObserver(() => {
    revealProblem();
    // Gradio builds each player twice, and only the one in the page should fetch its sound.
    all("audio[preload=none]").forEach((audio) => (audio.preload = "auto"));
    const { clip, start } = all("audio")[0]?.dataset ?? {};
    if (clip !== listening.clip) {
      listening = { clip, start: Number(start), time: 0, playing: false };
      zoom = {};
      all("[data-heard]").forEach((card) => card.removeAttribute("data-heard"));
    }
    all(".js-plotly-plot").filter((plot) => plot.on && !linked.has(plot)).forEach(link);
  }).observe(document.documentElement, { subtree: true, childList: true, characterData: true, attributeFilter: ["data-clip", "preload"] });

  // Sliders. Gradio reports every value on the way, or else misses the keyboard.
  let pointerIsDown = false;
  addEventListener("pointerdown", () => (pointerIsDown = true), true);
  for (const type of ["pointerup", "pointercancel"]) addEventListener(type, () => (pointerIsDown = false), true);

  const timers = {};
  function clickWhenSettled(id) {
    const field = document.activeElement;
    const settle = () => {
      if (pointerIsDown) return clickWhenSettled(id);
      // Gradio brings a number that is out of range within it when the field loses focus.
      if (field.type === "number" && !(field.value && !field.validity.rangeOverflow && !field.validity.rangeUnderflow)) {
        return field.addEventListener("blur", () => clickWhenSettled(id), { once: true });
      }
      document.getElementById(id).click();
    };
    clearTimeout(timers[id]);
    timers[id] = setTimeout(settle, field.type === "number" ? TYPING_PAUSE_MS : DRAG_PAUSE_MS);
  }

  window.unhiss = { clickWhenSettled };
})();
