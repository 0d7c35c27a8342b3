// The labelling screen: one key labels the current image and moves on. Saving happens behind it.
import { Outbox } from "./outbox.js";
import { Picker, element } from "./picker.js";
import { Ticks } from "./ticks.js";

const PRELOAD = 4;
const MARKS = ["ambiguous", "unseen", "no-choice"];
const TAGS = "tags:";
const byId = (id) => document.getElementById(id);
const desk = byId("desk");
const { saveUrl } = desk.dataset;
const outbox = new Outbox(saveUrl, accept);
const picker = new Picker(byId("picker"), { inline: true, onPick: ({ value }) => label(value) });
const ticks = new Ticks(byId("ticks"), (ids) => label(TAGS + ids.sort((one, other) => one - other)));
const tiles = new Map();
const preloaded = new Map();
const UNDO_KEY = `undo ${document.body.dataset.user} ${saveUrl}`;
const undoable = JSON.parse(sessionStorage[UNDO_KEY] ?? "[]");
// Answers are timed by the server's clock, since the browser's may be wrong.
const clockOffset = Number(desk.dataset.now) - performance.timeOrigin - performance.getEntriesByType("navigation")[0].responseStart;
let lastGiven = 0;
let saves = 0;
let items = [];
let questions = [];
let asked = null; // The question whose choices are shown, as JSON: one may be added meanwhile.
let current = null; // The image's id. Null once there is nothing left to label.
let ticking = null; // The image whose tags are shown.
let large = "large" in desk.dataset;
let notice = "";
let typed = "";
let typing;

const isOpen = (item) => !item.answer && !item.others;
const find = (id) => items.find((item) => item.id === id);
const tagsIn = (answer) => (answer.startsWith(TAGS) ? answer.slice(TAGS.length).split(",").filter(Boolean) : null);

function picture(item, big) {
  const src = big ? item.src : item.thumbnail;
  const words = element("span", { className: "words", hidden: Boolean(src) });
  if (src) words.append(element("small", {}, "Picture unavailable"));
  words.append(big ? item.text : item.text.slice(0, 200));
  const img = src ? [element("img", { referrerPolicy: "no-referrer", alt: "", src })] : [];
  return element("span", { className: big ? "picture large" : "picture" }, ...img, words);
}

function mark(tile, item) {
  const optionOf = (wanted) => questions[item.question].options.find(({ value }) => value === wanted);
  const option = item.answer && optionOf(item.answer), tags = tagsIn(item.answer);
  const given = tags ? tags.map((id) => optionOf(id)?.label).join(", ") || "None of these" : option?.label;
  const text = [given, item.others].filter(Boolean).join(" · ");
  const tone = item.others ? "" : { y: "good", n: "bad", a: "warn", x: "warn", o: "warn" }[option?.key] ?? "accent";
  Object.assign(tile.querySelector(".badge"), { textContent: text, hidden: !text, className: `badge clip ${tone}` });
  return text;
}

/** Take the server's reply, with the answers that are still on their way laid over it. */
function accept(reply) {
  items = reply?.items ?? items;
  questions = reply?.questions ?? questions;
  notice = reply?.notice || notice;
  if (reply && "notice" in reply) saves += 1;
  if (reply?.outlook) byId("outlook")?.replaceChildren(reply.outlook);
  for (const { image, answer } of outbox.waiting) {
    const item = find(image);
    if (item) item.answer = answer === "cleared" ? "" : answer;
  }
  if (!find(current)) current = items.find(isOpen)?.id ?? null;
  draw();
}

function optionButton({ value, label: name, key, definition }) {
  const button = element("button", {}, element("span", {}, name), " ", element("kbd", { className: "wide-only" }, key));
  if (definition) button.append(element("small", {}, definition));
  Object.assign(button.dataset, { answer: value, keys: key });
  // The second half of a double click would label an image that nobody has looked at.
  button.onclick = ({ detail }) => detail < 2 && label(value);
  return button;
}

function ask(question) {
  if (!question || JSON.stringify(question) === asked) return;
  asked = JSON.stringify(question);
  const { title, definition, options, tags } = question;
  const choices = options.filter(({ value }) => !MARKS.includes(value));
  const many = !tags && choices.some(({ key }) => !key);
  byId("question").textContent = title;
  byId("meaning")?.replaceChildren(definition);
  byId("options").replaceChildren(...(many || tags ? [] : choices).map(optionButton));
  byId("marks").replaceChildren(...options.slice(choices.length).map(optionButton));
  byId("options").hidden = many || tags;
  byId("ticks").hidden = !tags;
  ticks.options = tags ? choices : [];
  ticking = null;
  byId("picker").hidden = !many;
  picker.options = many ? options : [];
  if (many) picker.input.focus({ preventScroll: true });
}

const buttons = () => [...desk.querySelectorAll("[data-answer]")];

function draw() {
  if (current !== null || !asked) ask(questions[find(current)?.question ?? 0]);
  const round = (find(current) ?? items.at(-1))?.round;
  const shown = items.filter((item) => item.round === round);
  for (const [id, tile] of tiles) if (!find(id)) tile.remove(), tiles.delete(id);
  items.forEach((item, index) => {
    if (!tiles.has(item.id)) {
      const button = element("button", { className: "tile", onclick: () => go(item.id) }, picture(item), element("span", { className: "badge" }));
      tiles.set(item.id, byId("grid").appendChild(element("li", {}, button)));
    }
    tiles.get(item.id).hidden = item.round !== round;
    const tile = tiles.get(item.id).firstChild;
    tile.ariaLabel = `Image ${index + 1}: ${mark(tile, item) || "not labelled"}`;
    tile.ariaCurrent = item.id === current;
    tile.tabIndex = item.id === (current ?? shown[0].id) ? 0 : -1;
  });
  drawLarge();
  if (!byId("ticks").hidden && ticking !== current) ticks.show(tagsIn(find(current)?.answer ?? "") ?? [], find(current)?.likely);
  ticking = current;

  const left = items.filter(isOpen).length;
  const done = shown.length - shown.filter(isOpen).length;
  byId("round")?.replaceChildren(`Round ${round ?? 1}`);
  byId("count").textContent = `${done} of ${shown.length}`;
  byId("progress").value = shown.length ? done / shown.length : 1;
  const { length: unsaved } = outbox.waiting;
  const gone = outbox.state === "gone";
  byId("saving").textContent = unsaved ? `${unsaved} to save` : gone ? "Not saved" : "Saved";
  byId("trouble").hidden = !outbox.trouble;
  byId("trouble").firstChild.textContent = outbox.trouble;
  byId("trouble").lastChild.hidden = !gone;
  Object.assign(byId("notice"), { textContent: notice, hidden: !notice });
  byId("view").firstChild.textContent = large ? "Grid" : "Large view";
  byId("undo").disabled = gone || !items.some((item) => item.answer);
  for (const button of [...buttons(), ticks.done]) button.disabled = gone || current === null;

  const finished = !left && !unsaved && !gone;
  const justNow = finished && byId("finished").hidden;
  byId("finished").hidden = !finished;
  if (justNow) {
    byId("stage").scrollTo(0, 0);
    byId("finished").querySelector(".primary")?.focus({ preventScroll: true });
    if (saves) byId("finished").dispatchEvent(new Event("finished"));
  }
}

function drawLarge() {
  const item = large && find(current);
  const frame = byId("large");
  frame.hidden = !item;
  byId("grid").hidden = Boolean(item);
  if (item) {
    if (frame.dataset.image !== String(item.id)) frame.replaceChildren(picture(item, true), element("span", { className: "badge" }));
    frame.dataset.image = item.id;
    mark(frame, item);
  }
  const index = items.indexOf(find(current));
  for (const { src } of items.slice(Math.max(index, 0), index + 1 + PRELOAD)) {
    if (src && !preloaded.has(src)) preloaded.set(src, element("img", { referrerPolicy: "no-referrer", src }));
  }
}

function go(id) {
  current = id;
  draw();
  const tile = tiles.get(id);
  if (!tile || large) return;
  tile.scrollIntoView({ block: "nearest" });
  if (byId("grid").contains(document.activeElement)) tile.firstChild.focus({ preventScroll: true });
}

function save(item, answer) {
  item.answer = answer;
  lastGiven = Math.max(Math.round(Date.now() + clockOffset), lastGiven + 1);
  outbox.add(item.id, answer || "cleared", lastGiven);
  sessionStorage[UNDO_KEY] = JSON.stringify(undoable);
}

function label(answer) {
  const item = find(current);
  if (!item || outbox.state === "gone") return;
  undoable.push({ id: item.id, before: item.answer, after: answer });
  notice = "";
  save(item, answer);
  const index = items.indexOf(item);
  go([...items.slice(index), ...items.slice(0, index)].find(isOpen)?.id ?? null);
  if (current !== null && !byId("picker").hidden) picker.input.focus({ preventScroll: true });
}

/** The last step that still stands. A new tab knows no steps, and takes back the last answer in the list. */
function undo() {
  let last;
  do last = undoable.pop();
  while (last && find(last.id)?.answer !== last.after);
  const item = last ? find(last.id) : items.findLast(({ answer }) => answer);
  if (!item || outbox.state === "gone") return;
  const ticked = tagsIn(item.answer);
  save(item, last?.before ?? "");
  go(item.id);
  if (ticked) ticks.show(ticked, item.likely); // To be put right, not given anew.
}

function move(step) {
  const index = current === null ? items.length - 1 : items.indexOf(find(current)) + step;
  if (items[index]) go(items[index].id);
}

/** With ten choices or more a key has several digits. One that could still grow waits a moment for the next. */
function press(key) {
  clearTimeout(typing);
  const starts = (keys) => buttons().filter((button) => button.dataset.keys.startsWith(keys));
  const exactly = (keys) => buttons().find((button) => button.dataset.keys === keys);
  typed = starts(typed + key).length ? typed + key : key;
  const matches = starts(typed);
  const settle = () => {
    const option = exactly(typed);
    typed = "";
    if (option) label(option.dataset.answer);
  };
  if (matches.length === 1 && exactly(typed)) settle();
  else typing = setTimeout(settle, 700);
  return matches.length > 0;
}

addEventListener("keydown", (event) => {
  if (!byId("ticks").hidden && current !== null && ticks.press(event)) return;
  const key = event.key.toLowerCase();
  // The type-ahead holds the focus for good, so while it is empty it passes on what it has no use for.
  const idle = [picker.input, ticks.input].includes(event.target) && !event.target.value;
  if (key === "z" && (event.ctrlKey || event.metaKey) && (idle || !event.target.closest("input"))) {
    event.preventDefault();
    return undo();
  }
  if (!isShortcut(event) && !(idle && ["arrowleft", "arrowright"].includes(key))) return;
  const columns = large ? 1 : getComputedStyle(byId("grid")).gridTemplateColumns.split(" ").length;
  const step = { arrowleft: -1, arrowright: 1, arrowup: -columns, arrowdown: columns }[key];
  if (step) move(step);
  else if (key === "backspace") event.repeat || undo();
  else if (key === "/" && !byId("picker").hidden) picker.input.focus();
  // A key held down must not label images that nobody has looked at.
  else if (event.repeat || !press(key)) return;
  event.preventDefault();
});

addEventListener("beforeunload", (event) => outbox.waiting.length && outbox.trouble && event.preventDefault());
byId("undo").onclick = undo;
byId("view").onclick = () => {
  large = !large;
  go(current ?? items[0]?.id ?? null);
};

accept(JSON.parse(byId("screen").textContent));
go(current);
outbox.send();
