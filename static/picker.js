// Picking one of many choices by typing the start of its name, or words of its definition.
//
//   const picker = new Picker(element, { onPick: (option) => … });
//   picker.options = [{ value, label, definition }, …];
//
// A <select data-picks> with many options becomes one by itself; an <option> may have a data-definition.
// data-picks="always" does so for few options too.

const SHOWN = 50;
const FEW = 12;
let count = 0;

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const fold = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase().replace(/[\s_-]+/g, " ").trim();

/** Lower is better, and Infinity is no match. */
function rank(option, text, typed, words) {
  const name = fold(option.label);
  if (option.label === text) return 0;
  if (name === typed) return 1;
  if (name.startsWith(typed)) return 2;
  if (words.every((word) => ` ${name}`.includes(` ${word}`))) return 3;
  if (name.includes(typed)) return 4;
  const described = ` ${name} ${fold(option.definition ?? "")}`;
  return words.every((word) => described.includes(` ${word}`)) ? 5 : Infinity;
}

/** The options that match what was typed, the best first. */
export function matching(options, text) {
  const typed = fold(text);
  const words = typed.split(" ");
  return options
    .map((option) => [text ? rank(option, text, typed, words) : 0, option])
    .filter(([place]) => place < Infinity)
    .sort(([one], [other]) => one - other)
    .map(([, option]) => option);
}

export class Picker {
  #options = [];
  #matches = [];
  #active = -1;

  /** With `inline` the list is always open. Otherwise it drops down while the field is in use. */
  constructor(root, { onPick, label = "Choice", inline = false }) {
    const id = `picker-${++count}`;
    Object.assign(this, { onPick, inline });
    this.input = element("input", {
      role: "combobox", ariaLabel: label, ariaAutoComplete: "list", placeholder: "Type a choice",
      autocomplete: "off", autocapitalize: "none", spellcheck: false, enterKeyHint: "go",
    });
    this.input.setAttribute("aria-controls", id);
    this.list = element("ul", { id, role: "listbox", ariaLabel: "Matching choices", className: "plain" });
    this.status = element("p", { className: "muted small", ariaLive: "polite" });
    this.sheet = element("div", {}, this.list, this.status);
    root.classList.add("picker", inline ? "inline" : "drops");
    root.replaceChildren(this.input, this.sheet);

    this.input.oninput = () => this.#search(true);
    this.input.onclick = () => this.#open(true);
    this.input.onblur = () => this.#open(false);
    this.input.onkeydown = (event) => this.#press(event);
    this.sheet.onmousedown = (event) => event.preventDefault(); // The field keeps the focus.
  }

  set options(options) {
    this.#options = options;
    this.clear();
  }

  clear() {
    this.input.value = "";
    this.#search(false);
  }

  #open(open) {
    this.input.ariaExpanded = open || this.inline;
    this.sheet.hidden = !(open || this.inline);
  }

  #search(open) {
    const text = this.input.value.trim();
    const found = matching(this.#options, text);
    this.#matches = found.slice(0, SHOWN);
    this.list.replaceChildren(...this.#matches.map((option, index) => this.#row(option, index)));
    const more = found.length - this.#matches.length;
    this.status.textContent = more ? `${more.toLocaleString("en")} more: type to find them.` : found.length ? "" : "No choice matches.";
    this.#open(open);
    this.list.scrollTop = 0;
    // With nothing typed, Enter must not pick whatever happens to come first.
    this.#activate(text && found.length ? 0 : -1);
  }

  #row(option, index) {
    const row = element("li", { id: `${this.list.id}-${index}`, role: "option" }, element("strong", {}, option.label));
    if (option.key && !this.inline) row.firstChild.append(" ", element("kbd", { className: "wide-only" }, option.key));
    if (option.definition) row.append(element("small", {}, option.definition));
    // The second half of a double click would land on another row, or label the next image.
    row.onclick = ({ detail }) => detail < 2 && this.#pick(option);
    return row;
  }

  #activate(index) {
    this.#active = index;
    [...this.list.children].forEach((row, place) => (row.ariaSelected = place === index));
    this.input.setAttribute("aria-activedescendant", this.list.children[index]?.id ?? "");
  }

  #pick(option) {
    this.clear();
    this.onPick(option);
  }

  #press(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.isComposing) return;
    if (step) {
      this.#open(true);
      this.#activate(Math.min(Math.max(this.#active + step, 0), this.#matches.length - 1));
      this.list.children[this.#active]?.scrollIntoView({ block: "nearest" });
    } else if (event.key === "Enter") {
      if (this.#active >= 0) this.#pick(this.#matches[this.#active]);
    } else if (event.key === "Escape") {
      this.input.value ? this.clear() : this.input.blur();
    } else return;
    event.preventDefault();
  }
}

/** The select stays, hidden, to hold the value. The field shows it whenever nothing is typed. */
function replaceSelect(select) {
  const root = element("div", {});
  const picker = new Picker(root, {
    label: select.ariaLabel ?? select.labels[0]?.textContent,
    onPick({ value }) {
      select.value = value;
      select.dispatchEvent(new Event("change", { bubbles: true }));
    },
  });
  picker.options = [...select.options].filter(({ disabled }) => !disabled).map(({ value, text, dataset }) => ({ value, label: text, definition: dataset.definition }));
  const show = () => (picker.input.placeholder = select.selectedOptions[0]?.text ?? "");
  select.addEventListener("change", show);
  addEventListener("pageshow", show);
  select.form?.addEventListener("reset", () => setTimeout(show));
  picker.input.addEventListener("blur", () => picker.clear());
  show();
  root.classList.add("holds");
  picker.input.id = `${picker.list.id}-field`;
  for (const label of [...select.labels]) label.htmlFor = picker.input.id;
  if (select.dataset.key) picker.input.dataset.key = select.dataset.key;
  for (const name of ["aria-label", "data-key"]) select.removeAttribute(name);
  select.hidden = true;
  select.after(root);
}

for (const select of document.querySelectorAll("select[data-picks]")) {
  if (select.length > FEW || select.dataset.picks === "always") replaceSelect(select);
}
