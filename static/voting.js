// The worker's screen: instructions, then one picture or a grid at a time, with the next ones loaded already.

import { Picker, element } from "./picker.js";
import { Ticks } from "./ticks.js";
import { Preview, Server } from "./voting-server.js";

const $ = (id) => document.getElementById(id);
const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));
/** More tasks are asked for when no more than these wait behind what is shown. */
const AHEAD = 3;
/** A click sooner than this after a new picture is a slip. On the same spot, it is half a double click for longer. */
const LOOK_MS = 250, DOUBLE_CLICK_MS = 700;
const SKIPS = { unsure: "Can't tell", broken: "Broken" };
const OFFLINE = "No connection. Your answers are kept, and are sent once it is back.";

const setup = JSON.parse($("setup").textContent);
const server = setup.routes
  ? new Server({ ...setup, csrf: document.querySelector("main").dataset.csrf }, { onTrouble, onNotNeeded, onRefused, onFailure: fail })
  : new Preview(setup);

/** Unanswered tasks in order, and those of them that are on the screen. */
let queue = [];
let shown = [];
/** The revision that each answered task's next answer takes, and the tasks of the last answer. */
const revisions = new Map();
let last = [];
/** Where the last two presses were. */
let spots = [{}, {}];
/** The server's latest briefing, the one that the controls are built for, and the version last read. */
let briefing, built, read;
/** Answers and skips so far, and how many answers were not needed. */
let answered = 0, skipped = 0, unneeded = 0;
let atMost = 0, readyAt = Infinity;
let asking = false, over = false, failed = false, lookingBack = false, offline = false, picker, ticks, proceed;

function show(id) {
  for (const sheet of document.querySelectorAll(".sheet")) sheet.hidden = sheet.id !== id;
}

function wait(heading, text) {
  $("pause").firstElementChild.textContent = heading;
  $("pause").querySelector(".lead").textContent = text;
  if (!lookingBack || failed) show("pause");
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

function onNotNeeded(tasks) {
  unneeded += tasks.length;
  say(notNeeded(), "warn");
}

function notNeeded() {
  return `${unneeded === 1 ? "One answer" : `${unneeded} answers`} arrived after others had done those pictures. That still counts as your work.`;
}

function onRefused({ task }, refusal) {
  revisions.delete(task); // The server may ask for it again.
  say(`An answer could not be kept. ${refusal.message.replace(/^Item \d+: /, "")}`, "warn");
}

function fail(refusal) {
  over = failed = true;
  last = [];
  drawProgress();
  if (refusal.status !== 401) return wait("This can't go on", refusal.message);
  server.forget();
  $("sign-in").hidden = !setup.member;
  if (setup.member) wait("You have signed out", "Sign in again to go on. Your last answers are kept until then.");
  else wait("This can't go on", "Load the page again to join anew.");
}

// Tasks

/** `loaded` waits for as long as the connection is lost, and then says whether the picture shows. */
function loadPicture(address, alt) {
  const frame = element("span", { className: "picture" });
  const load = async () => {
    const image = element("img", { alt, referrerPolicy: "no-referrer", draggable: false });
    const src = await server.picture(address);
    const shows = await new Promise((tell) => {
      Object.assign(image, { onload: () => tell(true), onerror: () => tell(false), src });
      // A remote address may hang, and the worker must be able to call it broken.
      setTimeout(tell, 20000, false);
    });
    URL.revokeObjectURL(src);
    if (shows) return frame.append(image) ?? true;
    if (!(await server.reached())) return sleep(1000).then(load);
    throw new Error("broken");
  };
  const broken = () => frame.append(element("span", { className: "words" }, "This picture did not load.")) ?? false;
  return { frame, loaded: load().catch(broken) };
}

async function askForMore() {
  if (asking || over) return;
  asking = true;
  try {
    for (let tries = 0; !over; tries++) {
      await server.flush();
      const before = last;
      const reply = await server.next(briefing?.version ?? "");
      briefing = reply.briefing ?? briefing;
      if (last === before) ({ answered, skipped } = reply);
      atMost = reply.at_most;
      const queued = new Set(queue.map(({ task }) => task));
      const taps = server.recall("taps") ?? {};
      for (const task of reply.tasks) {
        if (queued.has(task.task) || task.revision < revisions.get(task.task)) continue;
        queue.push({ ...task, ...taps[task.task], briefing, practice: reply.practice, ...loadPicture(task.picture, "The picture to judge") });
      }
      if (reply.done && last !== before) continue;
      // An answer that was undone is still to be given again.
      if (reply.done && !proceed && !queue[0]?.again) return finish(reply);
      if (queue.length || proceed) break;
      drawProgress();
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

function finish({ completion_code, return_url, receipt, withdrawn }) {
  over = true;
  queue = shown = [];
  if (withdrawn) last = [];
  const saved = answered === 1 ? "Your answer is saved. " : `Your ${answered.toLocaleString("en")} answers are saved. `;
  $("finished").querySelector(".lead").textContent = withdrawn ? "The organiser has withdrawn this, and its answers are not used."
    : `${answered ? saved : ""}There are no ${answered + skipped ? "more " : ""}pictures for you.`;
  Object.assign($("unneeded"), { textContent: notNeeded(), hidden: withdrawn || !unneeded });
  $("code").textContent = completion_code;
  $("completion").hidden = !completion_code;
  Object.assign($("return"), { href: return_url ?? "", hidden: !return_url });
  $("receipt").lastElementChild.textContent = receipt;
  $("receipt").hidden = !receipt || Boolean(setup.member);
  drawProgress();
  // The last click may be half of a double click, and must not press what comes up under it.
  $("finished").inert = true;
  setTimeout(() => ($("finished").inert = false), DOUBLE_CLICK_MS);
  if (!lookingBack) show("finished");
}

const isGrid = (task) => Boolean(task.briefing.grid) && !task.practice && !task.earlier;

/** Show what is first in the queue. */
function advance() {
  if (over || proceed || lookingBack) return;
  const [first] = queue;
  readyAt = Infinity;
  const alike = queue.filter((task) => task.briefing === first.briefing && task.practice === first.practice);
  const tasks = (shown = alike.slice(0, first && isGrid(first) ? first.briefing.grid.size : 1));
  drawProgress();
  if (!first) $("pictures").replaceChildren();
  else if (first.briefing.version !== read && !first.earlier) brief(first.briefing);
  else {
    drawControls(first);
    for (const choice of $("choices").children) choice.classList.toggle("given", Boolean(first.earlier) && choice.value === first.label);
    $("pictures").className = isGrid(first) ? "many" : "";
    $("pictures").replaceChildren(...(isGrid(first) ? tasks.map(cell) : [first.frame]));
    show("work");
    picker?.input.focus();
    ticks?.show(first.given?.labels ?? first.labels ?? [], first.likely);
    Promise.all(tasks.map((task) => task.loaded)).then(() => shown === tasks && (readyAt = performance.now()));
  }
  if (queue.length - shown.length <= AHEAD && !first?.earlier) askForMore();
}

function send(tasks, answerOf) {
  server.keep(tasks.map((task) => ({ task: task.task, revision: task.revision++, ...answerOf(task) })));
  for (const task of tasks) revisions.set(task.task, task.revision);
}

function count(tasks, sign) {
  answered += sign * tasks.filter((task) => !task.given.skip).length;
  skipped += sign * tasks.filter((task) => task.given.skip).length;
}

/** Whether the worker has had time to see what is shown. A key needs none, but for a whole grid. */
function meant(event) {
  const clicked = Boolean(event?.detail);
  const again = clicked && Math.hypot(spots[0].x - spots[1].x, spots[0].y - spots[1].y) < 24;
  const untouched = shown.length > 1 && !shown.some((task) => task.tapped);
  return performance.now() - readyAt >= (again || untouched ? DOUBLE_CLICK_MS : clicked ? LOOK_MS : 0);
}

async function answer(answerOf, event) {
  if (!meant(event)) return;
  const tasks = shown;
  const seconds = Math.round((performance.now() - readyAt) / tasks.length) / 1000;
  readyAt = Infinity;
  for (const task of tasks) task.given = answerOf(task);
  queue = queue.filter((task) => !tasks.includes(task));
  if (!offline) say("");
  send(tasks, (task) => ({ ...task.given, seconds, briefing: task.briefing.version }));
  if (tasks[0].earlier) return lookBack(tasks[0]);
  last = tasks[0].practice ? [] : tasks;
  count(last, 1);
  if (tasks[0].practice) await teach(tasks[0], server.flush().catch((refusal) => fail(refusal) ?? []));
  advance();
}

/** An answer in words. Tags are in one order, however they were ticked. */
const wording = ({ skip, label, labels }) => SKIPS[skip] ?? (labels ? [...labels].sort().join(", ") || "None of these" : label);

async function teach(task, sent) {
  proceed = () => {};
  const right = wording((await sent).find((feedback) => feedback.task === task.task) ?? {});
  if (right) {
    const passed = wording(task.given) === right;
    say(passed ? `Right: “${right}”.` : `The expert says “${right}”. Choose that to go on.`, passed ? "good" : "warn");
    const button = [...$("choices").children].find((choice) => choice.value === right);
    button?.classList.add("right");
    await (passed ? sleep(900) : new Promise((done) => (proceed = (given) => wording(given) === right && done())));
    button?.classList.remove("right");
    say("");
  }
  proceed = null;
}

function undo() {
  if (!last.length || proceed || shown[0]?.earlier) return;
  count(last, -1);
  send(last, () => ({ undo: true }));
  queue.unshift(...last.map((task) => Object.assign(task, { again: true })));
  last = [];
  over = false;
  advance();
}

// Going back over one's answers

/** Show the list. After a change, `changed` is that task, and the list keeps its place. */
async function lookBack(changed) {
  if (proceed || failed) return;
  lookingBack = true;
  last = [];
  queue = queue.filter((task) => !task.earlier);
  shown = [];
  show("earlier");
  if (changed) {
    Object.assign(changed, { label: changed.given.label, labels: changed.given.labels, skip: changed.given.skip });
    changed.tile.replaceWith(tile(changed));
    changed.tile.firstChild.focus();
  } else $("given").replaceChildren();
  await server.flush().catch(fail);
  if (!changed) listGiven();
}

async function listGiven(cursor) {
  $("older").hidden = true;
  const { next, results } = await server.given(cursor).catch((refusal) => fail(refusal) ?? { results: [] });
  let told;
  if (!cursor) $("given").replaceChildren();
  $("given").append(...results.map((task) =>
    tile({ ...task, briefing: (told = task.briefing ?? told), earlier: true, ...loadPicture(task.picture, "A picture that you judged") })));
  Object.assign($("older"), { hidden: !next, onclick: () => listGiven(new URL(next).searchParams.get("cursor")) });
}

function tile(task) {
  const open = (event) => {
    if (event.detail > 1) return;
    queue.unshift(task);
    lookingBack = over = false;
    advance();
  };
  return (task.tile = element("li", {}, element("button", { onclick: open }, task.frame, wording(task))));
}

$("resume").onclick = () => {
  lookingBack = over = false;
  show("pause");
  advance();
};

// Drawing

function drawProgress() {
  const [first] = shown, done = answered + skipped;
  const progress = `${answered.toLocaleString("en")} of at most ${Math.max(atMost, answered).toLocaleString("en")}`;
  $("count").textContent = first?.practice ? "Practice" : first?.earlier ? `You said “${wording(first)}”` : progress;
  Object.assign($("progress"), { max: atMost || 1, value: answered });
  $("undo").disabled = !last.length;
  for (const other of document.querySelectorAll(".centred [data-undo]")) other.hidden = !last.length;
  for (const back of document.querySelectorAll("#finished [data-look-back]")) back.hidden = !done;
}

function brief(told) {
  const { name, definition, instructions, options, examples, grid, tags } = told;
  for (const heading of document.querySelectorAll("[data-name]")) heading.textContent = name;
  $("definition").textContent = definition;
  $("instructions").textContent = instructions;
  const typed = !options[0].key;
  const labels = new Intl.ListFormat("en", { type: "disjunction" }).format(options.map(({ label }) => `“${label}”`));
  $("how").textContent = grid ? `Tap every picture for which the answer is “${grid.yes}”, then go on. Use “?” on one where you can't tell.`
    : tags ? `For each picture, tick all that apply, or none.${typed ? ` There are ${options.length.toLocaleString("en")} tags: search for those that you don't see.` : ""}`
    : typed ? `For each picture, type the start of its choice and pick it. There are ${options.length.toLocaleString("en")}.`
    : `For each picture, answer ${labels}.`;
  const defined = typed ? [] : options.filter((option) => option.definition);
  $("definitions").replaceChildren(...defined.flatMap((option) => [element("dt", {}, option.label), element("dd", {}, option.definition)]));
  $("examples").replaceChildren(...examples.map(({ picture, label }) =>
    element("li", { className: "stack tight" }, loadPicture(picture, "An example").frame, element("strong", {}, label))));
  $("keys").textContent = `${grid ? "The keys 1 to 9 tap a picture, and Enter goes on." : tags ? `Each box shows its key, and Enter goes on.${typed ? " While you search, Enter ticks the marked tag. Escape leaves the field, and then" : ""}` : typed ? "Enter picks the marked choice. Escape leaves the field, and then" : "Each button shows its key."} U undoes your last answer.`;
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
  const { options, grid, tags } = task.briefing;
  const give = (given, event) => (proceed ? proceed(given) : answer(() => given, event));
  const choose = (label, event) => give({ label }, event);
  for (const skip of document.querySelectorAll("[data-skip]")) skip.hidden = isGrid(task);
  picker = ticks = null;
  if (tags) {
    $("choices").replaceChildren(element("div", {}));
    ticks = new Ticks($("choices").firstChild, (labels, event) => give({ labels }, event));
    ticks.options = options.map((option) => ({ ...option, value: option.label }));
  } else if (isGrid(task)) {
    const answerOf = ({ skip, tapped }) => (skip ? { skip } : { label: tapped ? grid.yes : grid.no });
    $("choices").replaceChildren(button("I have tapped all that match", "Enter", (event) => answer(answerOf, event), { className: "primary" }));
  } else if (options[0].key) {
    // Ten choices or more would take two digits each, so they go on along the keyboard's top row.
    const keys = options.some(({ key }) => key.length > 1) ? [..."1234567890-="] : options.map(({ key }) => key);
    $("choices").replaceChildren(...options.map(({ label, definition }, place) =>
      button(label, keys[place], (event) => choose(label, event), { value: label, title: definition })));
  } else {
    $("choices").replaceChildren(element("div", {}));
    picker = new Picker($("choices").firstChild, { inline: true, onPick: ({ label }) => choose(label, window.event) });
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
    server.remember("taps", Object.fromEntries(shown.map(({ task, tapped, skip }) => [task, { tapped, skip }])));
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

for (const control of document.querySelectorAll("[data-undo]")) control.onclick = undo;
for (const control of document.querySelectorAll("[data-look-back]")) control.onclick = () => lookBack();
$("help").onclick = () => shown[0] && !proceed && brief(shown[0].briefing);
for (const skip of document.querySelectorAll("[data-skip]")) {
  skip.onclick = (event) => answer(() => ({ skip: skip.dataset.skip }), event);
}
addEventListener("pointerdown", ({ x, y }) => (spots = [{ x, y }, spots[0]]), true);
addEventListener("keydown", (event) => {
  if ($("work").hidden || ticks?.press(event) || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input")) return;
  const control = $("work").querySelector(`[data-keys~="${CSS.escape(event.key.toLowerCase())}"]:not([hidden])`);
  if (!control || (event.key === "Enter" && event.target.matches("#help, #undo, .pass, [data-look-back]"))) return;
  event.preventDefault();
  if (!event.repeat) control.click();
});
addEventListener("beforeunload", (event) => server.unsent && offline && event.preventDefault());
addEventListener("visibilitychange", () => server.unsent && !failed && server.flush().catch(fail));

if (!server.joined && $("consent")) {
  show("consent");
  await new Promise((agreed) => ($("agree").onclick = agreed));
  show("pause");
}
await server.join().then(askForMore, fail);
