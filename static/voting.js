// The worker's screen: instructions, then one picture or a grid at a time, with the next ones loaded already.

import { Picker, element } from "./picker.js";
import { Preview, Server } from "./voting-server.js";

const $ = (id) => document.getElementById(id);
const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));
/** More tasks are asked for when no more than these wait behind what is shown. */
const AHEAD = 3;
/** A click sooner than this after a new picture is the second half of a double click. */
const DOUBLE_CLICK_MS = 220;
const SKIPS = { unsure: "Can't tell", broken: "Broken" };
const OFFLINE = "No connection. Your answers are kept, and are sent once it is back.";

const setup = JSON.parse($("setup").textContent);
const server = setup.routes
  ? new Server({ ...setup, csrf: document.querySelector("main").dataset.csrf }, { onTrouble, onRefused })
  : new Preview(setup);

/** Unanswered tasks in order, and those of them that are on the screen. */
let queue = [];
let shown = [];
/** The number and revision of each task that has been in the queue, and the tasks of the last answer. */
const met = new Set();
let last = [];
/** The server's latest briefing, the one that the controls are built for, and the version last read. */
let briefing, built, read;
let answered = 0, atMost = 0, readyAt = Infinity;
let asking = false, over = false, offline = false, picker, proceed;

function show(id) {
  for (const sheet of document.querySelectorAll(".sheet")) sheet.hidden = sheet.id !== id;
}

function wait(heading, text) {
  $("pause").firstElementChild.textContent = heading;
  $("pause").lastElementChild.textContent = text;
  show("pause");
}

function say(text, tone = "") {
  Object.assign($("message"), { textContent: text, className: `notice ${tone}`, hidden: !text });
}

function onTrouble(lost) {
  if (lost === offline) return;
  offline = lost;
  say(lost ? OFFLINE : "", "warn");
  if (!$("pause").hidden && !over) wait("One moment", lost ? OFFLINE : "");
}

function onRefused({ task, revision, undo }) {
  met.delete(`${task} ${revision}`); // The server may need it again after all.
  say(undo ? "That answer can no longer be changed." : "An earlier answer came too late, and was no longer needed.", "warn");
  last = last.filter((other) => other.task !== task);
  if (undo) queue = queue.filter((other) => other.task !== task);
  if (undo) advance();
}

function fail(refusal) {
  over = true;
  if (refusal.status === 401) server.forget();
  wait("This can't go on", refusal.status === 401 ? "Load the page again to join anew." : refusal.message);
}

// Tasks

function loadPicture(address, alt) {
  const frame = element("span", { className: "picture" });
  const image = element("img", { alt, referrerPolicy: "no-referrer", draggable: false });
  const loaded = server.picture(address)
    .then((src) => new Promise((onload, onerror) => Object.assign(image, { onload, onerror, src })))
    .then(() => frame.append(image) ?? true, () => frame.append(element("span", { className: "words" }, "This picture did not load.")) ?? false)
    .finally(() => URL.revokeObjectURL(image.src));
  // A remote address may hang, and the worker must be able to call it broken.
  return { frame, loaded: Promise.race([loaded, sleep(20000).then(() => false)]) };
}

async function askForMore() {
  if (asking || over) return;
  asking = true;
  try {
    for (let tries = 0; !over; tries++) {
      await server.send();
      const counted = answered;
      const reply = await server.next(briefing?.version ?? "");
      briefing = reply.briefing ?? briefing;
      if (answered === counted) answered = reply.answered;
      atMost = reply.at_most;
      const fresh = reply.tasks.filter(({ task, revision }) => !met.has(`${task} ${revision}`));
      for (const task of fresh) {
        met.add(`${task.task} ${task.revision}`);
        queue.push({ ...task, briefing, practice: reply.practice, ...loadPicture(task.picture, "The picture to judge") });
      }
      if (reply.done && !server.unsent && !proceed) return finish(reply);
      if (queue.length || proceed) break;
      if (reply.paused) wait("Paused", "The organiser has paused this for now. It goes on by itself if you leave the page open.");
      else if (tries) wait("One moment", "The answers so far are being weighed, to find the pictures that need you most.");
      await sleep(reply.paused ? 3000 : Math.min(400 + 200 * tries, 2000));
      if (queue.length) break;
    }
  } catch (refusal) {
    fail(refusal);
  } finally {
    asking = false;
  }
  if (!shown.length) advance();
}

function finish({ completion_code, return_url }) {
  over = true;
  const saved = answered === 1 ? "Your answer is saved. " : `Your ${answered.toLocaleString("en")} answers are saved. `;
  $("finished").querySelector(".lead").textContent = `${answered ? saved : ""}There are no more pictures for you.`;
  $("code").textContent = completion_code;
  $("completion").hidden = !completion_code;
  Object.assign($("return"), { href: return_url ?? "", hidden: !return_url });
  show("finished");
}

const isGrid = (task) => Boolean(task.briefing.grid) && !task.practice;

/** Show what is first in the queue. */
function advance() {
  if (over || proceed) return;
  const [first] = queue;
  readyAt = Infinity;
  const alike = queue.filter((task) => task.briefing === first.briefing && task.practice === first.practice);
  const tasks = (shown = alike.slice(0, first && isGrid(first) ? first.briefing.grid.size : 1));
  drawProgress();
  if (!first) $("pictures").replaceChildren();
  else if (first.briefing.version !== read) brief(first.briefing);
  else {
    drawControls(first);
    $("pictures").className = isGrid(first) ? "many" : "";
    $("pictures").replaceChildren(...(isGrid(first) ? tasks.map(cell) : [first.frame]));
    show("work");
    picker?.input.focus();
    Promise.all(tasks.map((task) => task.loaded)).then(() => shown === tasks && (readyAt = performance.now()));
  }
  if (queue.length - shown.length <= AHEAD) askForMore();
}

function send(tasks, answerOf) {
  const answers = tasks.map((task) => ({ task: task.task, revision: task.revision++, ...answerOf(task) }));
  // The server may name a task that is being undone before this page has shown it again.
  for (const task of tasks) met.add(`${task.task} ${task.revision}`);
  return server.send(answers).catch((refusal) => fail(refusal) ?? []);
}

async function answer(answerOf, event) {
  if (performance.now() < readyAt + (event?.detail ? DOUBLE_CLICK_MS : 0)) return;
  const tasks = shown;
  const seconds = Math.round((performance.now() - readyAt) / tasks.length) / 1000;
  readyAt = Infinity;
  for (const task of tasks) task.given = answerOf(task);
  queue = queue.filter((task) => !tasks.includes(task));
  if (!offline) say("");
  const sent = send(tasks, (task) => ({ ...task.given, seconds }));
  if (tasks[0].practice) {
    last = [];
    await teach(tasks[0], sent);
  } else {
    last = tasks;
    answered += tasks.filter((task) => task.given.label).length;
  }
  advance();
}

async function teach(task, sent) {
  proceed = () => {};
  const right = (await sent).find((feedback) => feedback.task === task.task)?.label;
  if (right) {
    const passed = task.given.label === right;
    say(passed ? `Right: “${right}”.` : `The expert says “${right}”. Choose that to go on.`, passed ? "good" : "warn");
    const button = [...$("choices").children].find((choice) => choice.value === right);
    button?.classList.add("right");
    await (passed ? sleep(900) : new Promise((done) => (proceed = (label) => label === right && done())));
    button?.classList.remove("right");
    say("");
  }
  proceed = null;
}

function undo() {
  if (!last.length || proceed) return;
  answered -= last.filter((task) => task.given.label).length;
  send(last, () => ({ undo: true }));
  queue.unshift(...last);
  last = [];
  advance();
}

// Drawing

function drawProgress() {
  const practice = shown[0]?.practice;
  $("count").textContent = practice ? "Practice" : `${answered.toLocaleString("en")} of at most ${Math.max(atMost, answered).toLocaleString("en")}`;
  Object.assign($("progress"), { max: atMost || 1, value: answered });
  $("undo").disabled = !last.length;
}

function brief(told) {
  const { name, definition, instructions, options, examples, grid } = told;
  for (const heading of document.querySelectorAll("[data-name]")) heading.textContent = name;
  $("definition").textContent = definition;
  $("instructions").textContent = instructions;
  const typed = !options[0].key;
  const labels = new Intl.ListFormat("en", { type: "disjunction" }).format(options.map(({ label }) => `“${label}”`));
  $("how").textContent = grid ? `Tap every picture for which the answer is “${grid.yes}”, then go on. Use “?” on one where you can't tell.`
    : typed ? `For each picture, type the start of its choice and pick it. There are ${options.length.toLocaleString("en")}.`
    : `For each picture, answer ${labels}.`;
  const defined = typed ? [] : options.filter((option) => option.definition);
  $("definitions").replaceChildren(...defined.flatMap((option) => [element("dt", {}, option.label), element("dd", {}, option.definition)]));
  $("examples").replaceChildren(...examples.map(({ picture, label }) =>
    element("li", { className: "stack tight" }, loadPicture(picture, "An example").frame, element("strong", {}, label))));
  $("keys").textContent = `${grid ? "The keys 1 to 9 tap a picture, and Enter goes on." : typed ? "Enter picks the marked choice. Escape leaves the field, and then" : "Each button shows its key."} U undoes your last answer.`;
  $("start").textContent = told.version === read ? "Back to the pictures" : "Start";
  $("start").onclick = () => {
    read = told.version;
    advance();
  };
  show("briefing");
  $("start").focus({ preventScroll: true });
}

function button(text, key, onclick, properties = {}) {
  const made = element("button", { onclick, ...properties }, text, element("kbd", { className: "wide-only" }, key));
  made.dataset.keys = key.toLowerCase();
  return made;
}

function drawControls(task) {
  const kind = `${task.briefing.version} ${isGrid(task)}`;
  if (kind === built) return;
  built = kind;
  const { options, grid } = task.briefing;
  const choose = (label, event) => (proceed ? proceed(label) : answer(() => ({ label }), event));
  for (const skip of document.querySelectorAll("[data-skip]")) skip.hidden = isGrid(task);
  picker = null;
  if (isGrid(task)) {
    const answerOf = ({ skip, tapped }) => (skip ? { skip } : { label: tapped ? grid.yes : grid.no });
    $("choices").replaceChildren(button("I have tapped all that match", "Enter", (event) => answer(answerOf, event), { className: "primary" }));
  } else if (options[0].key) {
    // Ten choices or more would take two digits each, so they go on along the keyboard's top row.
    const keys = options.some(({ key }) => key.length > 1) ? [..."1234567890-="] : options.map(({ key }) => key);
    $("choices").replaceChildren(...options.map(({ label, definition }, place) =>
      button(label, keys[place], (event) => choose(label, event), { value: label, title: definition })));
  } else {
    $("choices").replaceChildren(element("div", {}));
    picker = new Picker($("choices").firstChild, { inline: true, onPick: ({ label }) => choose(label) });
    picker.options = options.map((option) => ({ ...option, value: option.label }));
  }
}

/** One picture of a grid, with a corner that goes round "can't tell" and "broken". */
function cell(task, place) {
  const toggle = element("button", { className: "toggle", ariaLabel: `Picture ${place + 1} matches` }, task.frame);
  const pass = element("button", { className: "pass small" });
  toggle.dataset.keys = place + 1;
  const set = (changes) => {
    Object.assign(task, changes);
    toggle.ariaPressed = Boolean(task.tapped);
    Object.assign(pass, { textContent: SKIPS[task.skip] ?? "?", ariaPressed: Boolean(task.skip), ariaLabel: `Picture ${place + 1}: ${SKIPS[task.skip] ?? SKIPS.unsure}` });
  };
  toggle.onclick = () => set({ tapped: !task.tapped, skip: null });
  pass.onclick = () => set({ tapped: false, skip: task.skip ? { unsure: "broken" }[task.skip] : "unsure" });
  set({});
  task.loaded.then((loaded) => loaded || set({ skip: "broken" }));
  return element("div", { className: "cell" }, toggle, pass);
}

// Controls

$("undo").onclick = undo;
$("help").onclick = () => shown[0] && !proceed && brief(shown[0].briefing);
for (const skip of document.querySelectorAll("[data-skip]")) {
  skip.onclick = (event) => answer(() => ({ skip: skip.dataset.skip }), event);
}
addEventListener("keydown", (event) => {
  if ($("work").hidden || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input")) return;
  const control = $("work").querySelector(`[data-keys~="${CSS.escape(event.key.toLowerCase())}"]:not([hidden])`);
  if (!control || (event.key === "Enter" && event.target.matches("#help, #undo, .pass"))) return;
  event.preventDefault();
  if (!event.repeat) control.click();
});
addEventListener("beforeunload", (event) => server.unsent && offline && event.preventDefault());

if (!server.token && $("consent")) {
  show("consent");
  await new Promise((agreed) => ($("agree").onclick = agreed));
  show("pause");
}
await (server.token ? Promise.resolve() : server.join()).then(askForMore, fail);
