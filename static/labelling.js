// The labelling screen: one key labels the current image and moves on. Saving happens behind it.
import { Outbox } from "./outbox.js";

const PRELOAD = 4;
const byId = (id) => document.getElementById(id);
const options = [...byId("options").children];
const outbox = new Outbox(byId("desk").dataset, (reply) => accept(reply?.items ?? items));
const tiles = new Map();
const preloaded = new Map();
const undoable = [];
let items = [];
let current = null; // The image's id. Null once there is nothing left to label.
let large = false;
let typed = "";
let typing;

const isOpen = (item) => !item.answer && !item.others;
const find = (id) => items.find((item) => item.id === id);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function picture(item, big) {
  const src = big ? item.src : item.thumbnail;
  const words = element("span", { className: "words", hidden: Boolean(src) });
  if (src) words.append(element("small", {}, "Picture unavailable"));
  words.append(big ? item.text : item.text.slice(0, 200));
  const img = src ? [element("img", { referrerPolicy: "no-referrer", alt: "", src })] : [];
  return element("span", { className: big ? "picture large" : "picture" }, ...img, words);
}

function mark(tile, item) {
  const option = options.find((button) => button.dataset.answer === item.answer);
  const text = [option?.dataset.label, item.others].filter(Boolean).join(" · ");
  const tone = item.others ? "" : { y: "good", n: "bad", a: "warn", x: "warn" }[option?.dataset.keys] ?? "accent";
  Object.assign(tile.querySelector(".badge"), { textContent: text, hidden: !text, className: `badge clip ${tone}` });
  return text;
}

/** Take the server's list, with the answers that are still on their way laid over it. */
function accept(list) {
  items = list;
  for (const { image, answer } of outbox.waiting) {
    const item = find(image);
    if (item) item.answer = answer === "cleared" ? "" : answer;
  }
  if (!find(current)) current = items.find(isOpen)?.id ?? null;
  draw();
}

function draw() {
  for (const [id, tile] of tiles) if (!find(id)) tile.remove(), tiles.delete(id);
  items.forEach((item, index) => {
    if (!tiles.has(item.id)) {
      const button = element("button", { className: "tile", onclick: () => go(item.id) }, picture(item), element("span", { className: "badge" }));
      tiles.set(item.id, byId("grid").appendChild(element("li", {}, button)));
    }
    const tile = tiles.get(item.id).firstChild;
    tile.ariaLabel = `Image ${index + 1}: ${mark(tile, item) || "not labelled"}`;
    tile.ariaCurrent = item.id === current;
    tile.tabIndex = item.id === (current ?? items[0].id) ? 0 : -1;
  });
  drawLarge();

  const left = items.filter(isOpen).length;
  byId("count").textContent = `${items.length - left} of ${items.length}`;
  byId("progress").value = items.length ? 1 - left / items.length : 1;
  byId("saving").textContent = outbox.waiting.length ? `${outbox.waiting.length} to save` : "Saved";
  Object.assign(byId("trouble"), { textContent: outbox.trouble, hidden: !outbox.trouble });
  byId("undo").disabled = !undoable.length;
  for (const button of options) button.disabled = current === null;

  const finished = !left && !outbox.waiting.length;
  const justNow = finished && byId("finished").hidden;
  byId("finished").hidden = !finished;
  if (justNow) {
    scrollTo(0, 0);
    byId("finished").querySelector(".primary")?.focus({ preventScroll: true });
  }
}

function drawLarge() {
  const item = large && find(current);
  const stage = byId("large");
  stage.hidden = !item;
  byId("grid").hidden = Boolean(item);
  if (item) {
    if (stage.dataset.image !== String(item.id)) stage.replaceChildren(picture(item, true), element("span", { className: "badge" }));
    stage.dataset.image = item.id;
    mark(stage, item);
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
  tile.style.scrollMarginTop = `${byId("desk").offsetHeight + 12}px`;
  tile.scrollIntoView({ block: "nearest" });
  if (byId("grid").contains(document.activeElement)) tile.firstChild.focus({ preventScroll: true });
}

function save(item, answer) {
  item.answer = answer;
  outbox.add({ image: item.id, answer: answer || "cleared" });
}

function label(answer) {
  const item = find(current);
  if (!item) return;
  undoable.push({ id: item.id, answer: item.answer });
  save(item, answer);
  const index = items.indexOf(item);
  go([...items.slice(index), ...items.slice(0, index)].find(isOpen)?.id ?? null);
}

function undo() {
  const last = undoable.pop();
  const item = find(last?.id);
  if (item) save(item, last.answer);
  go(item?.id ?? current);
}

function move(step) {
  const index = current === null ? items.length - 1 : items.indexOf(find(current)) + step;
  if (items[index]) go(items[index].id);
}

/** With ten choices or more a key has several digits. One that could still grow waits a moment for the next. */
function press(key) {
  clearTimeout(typing);
  const starts = (keys) => options.filter((button) => button.dataset.keys.startsWith(keys));
  const exactly = (keys) => options.find((button) => button.dataset.keys === keys);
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
  const key = event.key.toLowerCase();
  if (key === "z" && (event.ctrlKey || event.metaKey) && !event.target.closest("input")) return undo();
  if (!isShortcut(event)) return;
  const columns = large ? 1 : getComputedStyle(byId("grid")).gridTemplateColumns.split(" ").length;
  const step = { arrowleft: -1, arrowright: 1, arrowup: -columns, arrowdown: columns }[key];
  if (step) move(step);
  else if (key === "backspace") undo();
  // A key held down must not label images that nobody has looked at.
  else if (event.repeat || !press(key)) return;
  event.preventDefault();
});

for (const button of options) button.onclick = () => label(button.dataset.answer);
byId("undo").onclick = undo;
byId("view").onclick = () => {
  large = !large;
  byId("view").firstChild.textContent = large ? "Grid" : "Large view";
  go(current ?? items[0]?.id ?? null);
};

accept(JSON.parse(byId("items").textContent));
go(current);
outbox.send();
