// What every page has: placeholders for dead pictures, shortcuts, and a few data-* behaviours.

// Many old addresses are dead. Each picture has words to show in its place.
function showWords(img) {
  img.hidden = true;
  img.nextElementSibling.hidden = false;
}
addEventListener("error", ({ target }) => target.matches?.(".picture img") && showWords(target), true);
for (const img of document.querySelectorAll(".picture img")) {
  if (img.complete && !img.naturalWidth && img.currentSrc) showWords(img);
}

/** Whether a key press is a shortcut, and not typing or the browser's own. */
function isShortcut(event) {
  const typing = event.target.closest("textarea, select, input:not([type=checkbox], [type=radio])");
  return !(typing || event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]"));
}

// data-key="x" on a link or button makes X press it.
addEventListener("keydown", (event) => {
  if (event.key === "Escape") document.querySelector(".menu[open]")?.removeAttribute("open");
  if (event.defaultPrevented || !isShortcut(event)) return;
  const control = document.querySelector(`[data-key="${CSS.escape(event.key.toLowerCase())}"]`);
  if (!control || control.closest("[hidden]")) return;
  event.preventDefault();
  if (event.repeat && control.form?.method === "post") return; // A key that is held would answer unseen images.
  control.matches("input") ? control.focus() : control.click();
});

addEventListener("click", ({ target }) => {
  const { opens, copies } = target.closest("[data-opens], [data-copies]")?.dataset ?? {};
  if (opens) document.getElementById(opens).showModal();
  if (copies) {
    const source = document.getElementById(copies);
    getSelection().selectAllChildren(source);
    navigator.clipboard?.writeText(source.textContent.trim()).then(() => (target.textContent = "Copied"), () => {});
  }
  for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu.contains(target);
});

// A .term has its meaning in its title, which neither a finger nor a keyboard would ever bring up.
let explained = null;
function explain(term) {
  const note = document.getElementById("term");
  explained = term;
  note.togglePopover(Boolean(term));
  if (!term) return;
  note.textContent = term.title;
  const { left, bottom } = term.getBoundingClientRect();
  note.style.top = `${scrollY + bottom + 6}px`;
  note.style.left = `${Math.max(8, Math.min(left, document.body.clientWidth - note.offsetWidth - 8))}px`;
}
addEventListener("click", ({ target }) => target.id !== "term" && explain(target.matches(".term") && target !== explained ? target : null));
addEventListener("keydown", ({ key }) => (key === "Escape" || key === "Tab") && explain(null));

// data-edits swaps its paragraph for the form after it; Cancel or Escape swaps back.
function edit(form, editing) {
  form.hidden = !editing;
  form.previousElementSibling.hidden = editing;
  (editing ? form.elements[0] : form.previousElementSibling.querySelector("[data-edits]")).focus();
}
const isEditor = (form) => form?.previousElementSibling?.querySelector("[data-edits]");
addEventListener("click", ({ target }) => target.matches("[data-edits]") && edit(target.parentElement.nextElementSibling, true));
addEventListener("reset", ({ target }) => isEditor(target) && edit(target, false));
addEventListener("keydown", ({ key, target }) => key === "Escape" && isEditor(target.form) && target.form.reset());

// A part that loads itself again with data-spares-edits waits while somebody types in such a form.
addEventListener("htmx:beforeSwap", (event) => {
  if (!event.detail.requestConfig.elt.matches("[data-spares-edits]") || event.detail.target.matches("[data-spares-edits]")) return;
  if ([...event.detail.target.querySelectorAll("form:not([hidden])")].some(isEditor)) event.preventDefault();
});

addEventListener("change", ({ target }) => target.matches("[data-submits]") && target.form.requestSubmit());

// A second click would make the browser drop the first answer, with its message and its cookies.
// The guard wears off, since the user may have stopped the loading; the server knows a repeat too.
let lastSent = null;
addEventListener("submit", (event) => {
  const form = event.target;
  if (event.defaultPrevented || form.getAttribute("method") !== "post" || event.submitter?.formTarget) return;
  const again = lastSent?.form === form && performance.now() - lastSent.time < 10000;
  if (again || (form.dataset.confirm && !confirm(form.dataset.confirm))) event.preventDefault();
  else lastSent = { form, time: performance.now() };
});
addEventListener("pageshow", () => (lastSent = null));

// After Back, browsers put into a filter what was last picked there, which is not what the page shows.
addEventListener("pageshow", ({ persisted }) => {
  if (!persisted && performance.getEntriesByType("navigation")[0]?.type !== "back_forward") return;
  setTimeout(() => {
    for (const form of document.querySelectorAll("form:not([method], [hx-post])")) form.reset();
    for (const control of document.querySelectorAll("[data-submits]")) control.form.reset();
  });
});

// A form that comes back refused may be far down the page.
const fault = document.querySelector('form :is([aria-invalid="true"], .errorlist, .notice.bad)');
if (fault) {
  for (let part = fault; (part = part.parentElement.closest("details")); ) part.open = true;
  addEventListener("load", () => {
    fault.scrollIntoView({ block: "center" });
    fault.focus({ preventScroll: true });
  });
}

// htmx drops failed answers in silence, and nobody should think that such a change was saved.
for (const name of ["htmx:responseError", "htmx:sendError"]) {
  addEventListener(name, ({ detail }) => {
    if (detail.requestConfig.verb !== "get") document.getElementById("failure").showModal();
  });
}
