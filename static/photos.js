// Choosing a folder, a ZIP or pictures, and sending them with progress. A refusal or a lost connection keeps the choice.
const [form, drop, chosenText, previews, problem, sending] = ["photos", "drop", "chosen", "previews", "problem", "sending"].map((id) =>
  document.getElementById(id),
);
const question = document.getElementById("question");
const button = form.querySelector("button.primary");
const PICTURE = /\.(jpe?g|jfif|png|gif|bmp|tiff?|webp|avif|hei[cf]|hif|svg|ppm|pgm)$/i;
const LITTER = /(^|\/)(__MACOSX\/|\.)/;
const PREVIEWS = 6;

/** What is still to be sent, as [path, file] pairs. */
let chosen = [];
let suggestedName = "";
let busy = false;

const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const sizeOf = (pairs) => pairs.reduce((sum, [, file]) => sum + file.size, 0);
const megabytes = (bytes) => `${Math.max(bytes / 1e6, 0.1).toLocaleString("en", { maximumFractionDigits: bytes < 1e7 ? 1 : 0 })} MB`;
const isZip = ([path]) => /\.zip$/i.test(path);
const isPicture = ([path, file]) => PICTURE.test(path) || file.type.startsWith("image/");

function complain(text) {
  problem.textContent = text;
  problem.hidden = !text;
  if (text) problem.scrollIntoView({ block: "nearest" });
}

function choose(pairs) {
  if (busy || !pairs.length) return;
  pairs = pairs.filter(([path]) => !LITTER.test(path)).sort(([a], [b]) => (a < b ? -1 : 1));
  const pictures = pairs.filter(isPicture);
  const zips = pairs.filter(isZip);
  chosen = [...pictures, ...zips];
  const found = [pictures.length && counted(pictures.length, "picture"), zips.length && (zips.length > 1 ? counted(zips.length, "ZIP") : zips[0][0])];
  const others = pairs.length - chosen.length;
  chosenText.firstElementChild.textContent = chosen.length ? `${found.filter(Boolean).join(" and ")}, ${megabytes(sizeOf(chosen))}` : "There are no pictures in that";
  chosenText.replaceChildren(chosenText.firstElementChild, others && chosen.length ? ` · ${counted(others, "other file")} left out` : "");
  previews.replaceChildren(...pictures.slice(0, PREVIEWS).map(([, file]) => preview(file)));
  previews.hidden = !pictures.length;
  complain("");

  const name = form.elements.name;
  if (!name || !chosen.length || question.disabled) return;
  if (name.value === suggestedName) name.value = suggestedName = nameOf(chosen);
  name.focus();
  name.select();
}

/** The folder or ZIP that holds them all, if there is one. */
function nameOf(pairs) {
  const tops = new Set(pairs.map((pair) => (pair[0].includes("/") || isZip(pair) ? pair[0].split("/")[0] : "")));
  return tops.size === 1 ? [...tops][0].replace(/\.zip$/i, "") : "";
}

function preview(file) {
  const canvas = Object.assign(document.createElement("canvas"), { width: 128, height: 128 });
  createImageBitmap(file).then(
    (bitmap) => {
      const side = Math.min(bitmap.width, bitmap.height);
      canvas.getContext("2d").drawImage(bitmap, (bitmap.width - side) / 2, (bitmap.height - side) / 2, side, side, 0, 0, 128, 128);
      bitmap.close();
    },
    () => canvas.remove(),
  );
  return canvas;
}

async function filesIn(entry) {
  if (entry.isFile) return [[entry.fullPath.slice(1), await new Promise((done, failed) => entry.file(done, failed))]];
  const reader = entry.createReader();
  const found = [];
  // A reader gives a folder's entries a hundred at a time.
  for (let some; (some = await new Promise((done, failed) => reader.readEntries(done, failed))).length; ) {
    found.push(...(await Promise.all(some.map(filesIn))));
  }
  return found.flat();
}

function take(input) {
  choose([...input.files].map((file) => [file.webkitRelativePath || file.name, file]));
  input.value = "";
}
drop.addEventListener("change", ({ target }) => take(target));
// On a slow connection, files can be chosen before this script arrives.
drop.querySelectorAll("input").forEach(take);
addEventListener("dragover", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  drop.classList.add("over");
});
addEventListener("dragleave", () => drop.classList.remove("over"));
addEventListener("drop", async (event) => {
  drop.classList.remove("over");
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  const items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
  const found = items.map((item) => (item.webkitGetAsEntry() ? filesIn(item.webkitGetAsEntry()) : [[item.getAsFile().name, item.getAsFile()]]));
  await Promise.all(found).then((lists) => choose(lists.flat()), () => complain("That folder could not be read."));
});

/** Posts a form, and gives the address that it leads to. A refusal throws its reasons. */
function post(body, onProgress) {
  return new Promise((done, failed) => {
    const request = new XMLHttpRequest();
    request.open("POST", form.action);
    request.responseType = "document";
    request.upload.onprogress = onProgress;
    request.onerror = () => failed(new Error("The server could not be reached, or a file could not be read. Try again."));
    request.onload = () => {
      const page = request.response;
      if (request.status === 200 && page?.querySelector('[type="password"]')) failed(new Error("You are signed out. Sign in in another tab, then load this page again."));
      else if (request.status === 200) done(request.responseURL);
      else {
        const reasons = [...(page?.querySelectorAll(".notice.bad:not([hidden]), .errorlist li, main.narrow > p, .empty p") ?? [])];
        failed(new Error(reasons.map((reason) => reason.textContent.trim()).join(" ") || `The server refused it (${request.status}). Try again.`));
      }
    };
    request.send(body);
  });
}

/** As many of the chosen files as fit into one upload. A ZIP goes alone, so that its paths stay as they are. */
function nextPart() {
  let room = Number(drop.dataset.limit);
  const fitting = chosen.findIndex((pair, index) => (room -= pair[1].size + 8 * pair[0].length + 256) < 0 || (index && (isZip(pair) || isZip(chosen[0]))));
  return chosen.slice(0, fitting < 0 ? undefined : Math.max(fitting, 1));
}

function bodyOf(part) {
  const body = new FormData();
  body.set("csrfmiddlewaretoken", form.elements.csrfmiddlewaretoken.value);
  if (part.length && isZip(part[0])) body.set("file", part[0][1]);
  else if (part.length) {
    body.set("file", new Blob(part.map(([, file]) => file)), nameOf(part) || counted(part.length, "picture"));
    body.set("paths", new Blob([JSON.stringify(part.map(([path, file]) => [path, file.size]))]));
    // Two parts of one size must not pass for one form sent twice.
    body.set("first", part[0][0]);
  }
  return body;
}

async function send() {
  const [words, bar] = sending.children;
  const { addresses } = form.elements;
  const large = chosen.find(([, file]) => file.size > Number(drop.dataset.limit));
  if (large) throw new Error(`${large[0]} is larger than the limit of ${megabytes(Number(drop.dataset.limit))}. Choose the unpacked folder instead.`);
  let next, asking;
  words.textContent = "Starting";
  bar.removeAttribute("value");
  if (question && !question.disabled) {
    const fields = new FormData(form);
    fields.delete("file");
    fields.set("files", chosen.length);
    form.action = next = await post(fields);
    question.disabled = true;
    button.textContent = "Add the photos";
    if (!chosen.length) return next;
  }
  const total = sizeOf(chosen);
  do {
    const part = nextPart();
    const body = bodyOf(part);
    const before = total - sizeOf(chosen);
    body.set("addresses", addresses.value);
    if (question) body.set("is_new", "");
    next = await post(body, (event) => {
      bar.value = total && (before + (sizeOf(part) * event.loaded) / event.total) / total;
      words.textContent = `Uploading: ${megabytes(bar.value * total)} of ${megabytes(total)}`;
    });
    addresses.value = "";
    chosen = chosen.slice(part.length);
    // A part that has a question waits under Imports, and must not go unseen behind the others.
    if (next.endsWith("/preview/")) asking ??= next;
  } while (chosen.length);
  return asking ?? next;
}

function showBusy(now) {
  busy = button.disabled = now;
  sending.hidden = !now;
}
form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (busy) return;
  complain("");
  showBusy(true);
  try {
    const next = await send();
    busy = false;
    location.replace(next);
  } catch (error) {
    showBusy(false);
    complain(error.message);
  }
});
addEventListener("beforeunload", (event) => busy && event.preventDefault());
