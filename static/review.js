// Judging labels in a gallery, by mouse or keyboard and with no page load. See review/_toolbar.html.
import { Picker } from "./picker.js";

(() => {
  // On a phone the findings come above the gallery, and must not push it out of reach.
  if (matchMedia("(max-width: 56rem)").matches) document.querySelector("[data-folds]")?.removeAttribute("open");

  // Enter or Escape ends a note, so that the answer's key works again.
  addEventListener("keydown", (event) => {
    if (event.target.matches("[data-leaves]") && ["Enter", "Escape"].includes(event.key)) event.target.blur();
  });

  const tiles = [...document.querySelectorAll(".tile[data-image]")];
  if (!tiles.length) return;
  let current = null;

  function moveTo(tile) {
    tile.querySelector("a").focus({ preventScroll: true });
    tile.scrollIntoView({ block: "nearest" });
  }

  /** The tile in the next row up or down that is nearest across. */
  function vertical(direction) {
    const from = current.getBoundingClientRect();
    const distance = (tile) => {
      const to = tile.getBoundingClientRect();
      const down = (to.top - from.top) * direction;
      return down > 1 ? down * 1000 + Math.abs(to.left - from.left) : Infinity;
    };
    return tiles.reduce((best, tile) => (distance(tile) < distance(best) ? tile : best), current);
  }

  const step = (by) => tiles[tiles.indexOf(current) + by] ?? current;
  const MOVES = {
    ArrowLeft: () => step(-1),
    ArrowRight: () => step(1),
    ArrowUp: () => vertical(-1),
    ArrowDown: () => vertical(1),
  };

  addEventListener("keydown", (event) => {
    if (!(event.key in MOVES) || !isShortcut(event)) return;
    // Outside the gallery, up and down still scroll the page.
    if (!event.target.closest(".tile") && ["ArrowUp", "ArrowDown"].includes(event.key)) return;
    event.preventDefault();
    moveTo(current ? MOVES[event.key]() : tiles[0]);
  });

  const toolbar = document.getElementById("toolbar");

  function makeCurrent(tile) {
    current?.classList.remove("current");
    current = tile;
    current.classList.add("current");
    if (toolbar) toolbar.hidden = false;
  }

  addEventListener("focusin", ({ target }) => {
    const tile = target.closest?.(".tile[data-image]");
    // A press of the mouse focuses too, and the toolbar must not slide under the pointer before its release.
    if (tile && target.matches(":focus-visible")) makeCurrent(tile);
  });

  if (!toolbar) return;
  const status = toolbar.querySelector("[role=status]");
  const undoButton = toolbar.querySelector("[data-undoes]");
  const { note } = toolbar.elements;
  const keyed = new Map([...toolbar.querySelectorAll("[data-keys]")].map(({ dataset }) => [dataset.keys, dataset.answer]));
  const choices = JSON.parse(document.getElementById("choices")?.textContent ?? "[]");
  const picker = choices.length ? new Picker(document.getElementById("picker"), { onPick: ({ value }) => answer(value) }) : null;
  if (picker) picker.options = choices;
  for (const { key, value } of choices) if (key) keyed.set(key, value);

  // Selecting

  const box = (tile) => tile.querySelector("input");
  const selected = () => tiles.filter((tile) => box(tile).checked);

  function showSelection() {
    const count = selected().length;
    toolbar.querySelector("[data-count]").textContent = count ? `${count} selected` : "This image";
    toolbar.querySelector("[data-selects]").textContent = count ? "Select none" : "Select all";
  }

  function select(wanted) {
    for (const tile of tiles) box(tile).checked = wanted(tile);
    showSelection();
  }

  // Saving. Requests go one at a time, so that an undo never overtakes its label.

  const actions = [];
  let sending = Promise.resolve();
  let waiting = 0;
  addEventListener("beforeunload", (event) => waiting && event.preventDefault());

  function say(message, tone = "") {
    status.textContent = message;
    status.dataset.tone = tone;
  }

  /** Put the image's final label in the place of the tile's own, if an expert has changed it. */
  function showLabel(tile, { mark, value, label }) {
    const overruled = (mark === "labelled" || "byExpert" in tile.dataset) && value !== tile.dataset.label;
    tile.querySelector(".overruled strong").textContent = label.length > 40 ? `${label.slice(0, 39)}…` : label || "No label";
    tile.querySelector(".overruled").hidden = !overruled;
    tile.querySelector(".given").hidden = overruled;
  }

  function show(tile, { mark, value, text }) {
    tile.dataset.mark = mark;
    tile.querySelector(".standing .badge").textContent = text;
    for (const button of tile.querySelectorAll("[aria-pressed]")) {
      button.setAttribute("aria-pressed", button.dataset.answer === value);
    }
  }

  async function post(url, fields) {
    const headers = { Accept: "application/json", "X-CSRFToken": toolbar.elements.csrfmiddlewaretoken.value };
    const options = { method: "POST", body: new URLSearchParams(fields), headers };
    const response = await fetch(url, options).catch(() => null);
    const reply = await response?.json().catch(() => null);
    if (!reply || !response.ok) {
      throw new Error(reply?.message ?? "The server could not be reached, or you were signed out. Try again.");
    }
    for (const tile of tiles.filter(({ dataset }) => dataset.image in reply.images)) {
      show(tile, reply.images[tile.dataset.image]);
      showLabel(tile, reply.images[tile.dataset.image]);
    }
    document.getElementById("disputes")?.replaceChildren(reply.disputes.toLocaleString("en"));
    say(reply.message, reply.disputed ? "warn" : "");
    return reply;
  }

  function inTurn(work) {
    waiting++;
    sending = sending
      .then(work)
      .catch((error) => say(`Not saved. ${error.message}`, "bad"))
      .finally(() => (undoButton.disabled = !--waiting && !actions.length));
    undoButton.disabled = false;
  }

  function judge(targets, answer) {
    const valueOf = ({ dataset }) => ({ keep: dataset.label, suggested: dataset.suggested ?? "" })[answer] ?? answer;
    targets = targets.filter(valueOf);
    if (!targets.length) return say(answer === "keep" ? "There is no label to keep." : "It has no suggestion.", "warn");
    const fields = targets.flatMap((tile) => [
      ["image", tile.dataset.image],
      ["answer", valueOf(tile)],
    ]);
    const written = note.value;
    fields.push(["note", written], ["settles", toolbar.elements.settles?.value ?? ""], ["keeps", answer === "keep" ? "on" : ""]);
    note.value = "";
    for (const tile of targets) show(tile, { mark: "saving", text: "Saving…" });
    inTurn(async () => {
      try {
        const { action } = await post(toolbar.getAttribute("action"), fields);
        if (action) actions.push({ action, tile: targets[0] });
      } catch (error) {
        for (const tile of targets) show(tile, { mark: "failed", text: "Not saved" });
        note.value ||= written;
        throw error;
      }
    });
  }

  /** Label the selection; or else the current tile, and move on. */
  function answer(value) {
    const targets = selected();
    if (!current) return moveTo(tiles[0]);
    judge(targets.length ? targets : [current], value);
    if (value === "suggested" && !targets.length && !current.dataset.suggested) return;
    select(() => false);
    makeCurrent(targets.length ? current : step(1));
    moveTo(current);
  }

  function undo() {
    inTurn(async () => {
      const last = actions.at(-1);
      if (!last) return;
      await post(toolbar.dataset.undo, [["action", last.action]]);
      actions.pop();
      // Unless the reviewer has gone on labelling meanwhile.
      if (waiting === 1) {
        makeCurrent(last.tile);
        moveTo(last.tile);
      }
    });
  }

  toolbar.addEventListener("submit", (event) => event.preventDefault());

  addEventListener("click", ({ target, detail }) => {
    const tile = target.closest(".tile[data-image]");
    const control = target.closest("button, input[type=checkbox]");
    if (!control || !(tile || toolbar.contains(control))) return;
    const data = control.dataset;
    if (tile) makeCurrent(tile);
    if (tile && data.answer) judge([tile], data.answer);
    // The second half of a double click would label the next image unseen.
    else if (data.answer) detail < 2 && answer(data.answer);
    else if ("changes" in data) {
      select((other) => other === tile);
      picker.input.focus();
      picker.input.click();
    } else if ("undoes" in data) undo();
    else if ("selects" in data) {
      const some = selected().length;
      const open = ["failed", toolbar.elements.settles ? "disputed" : ""];
      select((other) => !some && open.includes(other.dataset.mark));
      if (!current) makeCurrent(tiles[0]);
    } else showSelection();
  });

  // Keys. A choice's key may be several digits, and 1 must wait a moment in case it is the start of 10.

  let typed = "";
  let timer;

  function flush() {
    clearTimeout(timer);
    if (keyed.has(typed)) answer(keyed.get(typed));
    typed = "";
  }

  function type(key) {
    const starting = (text) => [...keyed.keys()].filter((keys) => keys.startsWith(text));
    if (!starting(typed + key).length) flush();
    const candidates = starting(typed + key);
    if (!candidates.length) return false;
    typed += key;
    clearTimeout(timer);
    if (candidates.every((keys) => keys === typed)) flush();
    else timer = setTimeout(flush, 800);
    return true;
  }

  addEventListener(
    "keydown",
    (event) => {
      const { key, target } = event;
      if (target === picker?.input && key === "Escape" && !target.value) moveTo(current ?? tiles[0]);
      else if (target === note && ["Enter", "Escape"].includes(key)) moveTo(current ?? tiles[0]);
      else if (!isShortcut(event) || key === "Shift") return;
      else if (picker && key.toLowerCase() === "c") {
        if (!current) makeCurrent(tiles[0]);
        picker.input.focus();
      } else if (key === "Escape") return select(() => false);
      else if (key === " " && target.matches(".tile a") && current) {
        box(current).checked = !box(current).checked;
        showSelection();
      } else if (event.repeat || !type(key.toLowerCase())) return;
      event.preventDefault();
    },
    true,
  );

  if ("always" in toolbar.dataset) {
    makeCurrent(tiles[0]);
    tiles[0].querySelector("a").focus({ preventScroll: true });
  }
})();
